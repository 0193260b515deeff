#include "verify/results/json_values.hpp"

#include <nlohmann/json.hpp>

#include "base/json.hpp"

namespace cordon::verify {
namespace {

class PlaceTracker : public nlohmann::json_sax<Json> {
 public:
  explicit PlaceTracker(const JsonVisitor& visitor) : visitor_(visitor) {}

  bool null() override { return true; }
  bool boolean(bool /*value*/) override { return true; }
  bool number_integer(number_integer_t /*value*/) override { return true; }
  bool number_unsigned(number_unsigned_t /*value*/) override { return true; }
  bool number_float(number_float_t /*value*/, const string_t& /*text*/) override { return true; }
  bool binary(binary_t& /*value*/) override { return true; }
  bool start_array(size_t /*size*/) override { return true; }
  bool end_array() override { return true; }

  bool string(string_t& text) override {
    visitor_.on_text(place_, text);
    return true;
  }
  bool start_object(size_t /*size*/) override {
    constexpr size_t kDeepest = 10'000;
    starts_.push_back(place_.size());
    return starts_.size() < kDeepest;
  }
  bool key(string_t& name) override {
    place_.resize(starts_.back());
    place_.append("/").append(name);
    return true;
  }
  bool end_object() override {
    place_.resize(starts_.back());
    starts_.pop_back();
    visitor_.on_object_end(place_);
    return true;
  }
  bool parse_error(size_t /*at*/, const std::string& /*token*/,
                   const Json::exception& /*error*/) override {
    return false;
  }

 private:
  const JsonVisitor& visitor_;
  std::string place_;
  std::vector<size_t> starts_;
};

// JavaScript writes half a surrogate pair where a test's name has one, which the parser refuses.
std::string without_surrogates(std::string_view text) {
  std::string whole(text);
  for (size_t at = 0; (at = whole.find('\\', at)) != kNotFound; at += 2) {
    if (at + 6 <= whole.size() && whole.compare(at + 1, 2, "ud") == 0 && whole[at + 3] >= '8')
      whole.replace(at + 2, 4, "fffd");
  }
  return whole;
}

}  // namespace

bool visit_json(std::string_view text, const JsonVisitor& visitor) {
  PlaceTracker tracker(visitor);
  return Json::sax_parse(without_surrogates(text), &tracker);
}

}  // namespace cordon::verify
