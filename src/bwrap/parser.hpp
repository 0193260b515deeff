#pragma once

#include <span>
#include <string_view>

#include "bwrap/request.hpp"

namespace cordon::bwrap {

using Words = std::span<const char* const>;
class Parser;

struct Option {
  std::string_view name;
  std::string_view operands;  // their names
  std::string_view help;
  void (*apply)(Parser& parser, Words operands);
};
std::span<const Option> all_options();

// What the options act on. Some of them only say something about the next one.
class Parser {
 public:
  Parser(Request& into, std::string_view program) : request(into), program_(program) {}

  // Returns the words after the options.
  Words take_options(Words words);
  void finish();
  std::string usage() const;

  // Keeps the last value, with a warning.
  template <typename Value, typename Given>
  void set(std::optional<Value>& field, const Given& value) {
    if (field) warn_of_repeat();
    field = value;
  }
  Operation& add(OperationKind kind, const char* target, Strings sources = {});
  // With the mode of --perms, if one is waiting.
  Operation& add_with_mode(OperationKind kind, const char* target, mode_t usual);
  void add_bind_of_descriptor(OperationKind kind, Words operands);
  void add_overlay(OperationKind kind, Words operands, size_t fewest);
  void add_filter(const char* number, bool repeatable);
  void change_capabilities(const char* name, bool add);
  void read_arguments(const char* number);
  void set_limit(const char* value);
  mode_t parse_mode(const char* text) const;

  Request& request;
  std::optional<mode_t> perms;
  std::optional<uint64_t> size;
  Strings layers;

 private:
  void warn_of_repeat() const;
  void check_leftovers(std::string_view option) const;
  void check_combinations() const;

  std::string_view program_;
  std::string_view option_;
  bool in_file_ = false;
  std::optional<int> only_filter_;
  std::vector<int> added_filters_;
};

// One that is not open becomes a number that stays invalid, whatever is opened later.
int parse_descriptor(const char* text);
uint32_t parse_id(const char* text, std::string_view kind);
uint64_t parse_bytes(const char* text);
std::string parse_label(const char* text);

}  // namespace cordon::bwrap
