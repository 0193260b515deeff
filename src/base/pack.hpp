#pragma once

#include <cstring>
#include <string>
#include <string_view>
#include <tuple>
#include <type_traits>
#include <variant>

#include "base/error.hpp"

// Turns values into bytes and back, between two processes of the same program. It takes plain data,
// containers, optionals, variants, and structs of up to twelve members.
namespace cordon {

struct AnyMember {
  template <typename Type>
  operator Type() const;
};

// The compiler counts the members, so one that is added later cannot be left behind.
template <typename Struct, typename... Counted>
constexpr size_t count_members() {
  if constexpr (requires { Struct{Counted{}..., AnyMember{}}; }) {
    return count_members<Struct, Counted..., AnyMember>();
  } else {
    return sizeof...(Counted);
  }
}

#define CORDON_TIE_IF(count, ...)                     \
  if constexpr (count_members<Struct>() == (count)) { \
    auto& [__VA_ARGS__] = value;                      \
    return std::tie(__VA_ARGS__);                     \
  }

template <typename Struct>
auto members_of(Struct& value) {
  CORDON_TIE_IF(1, a)
  CORDON_TIE_IF(2, a, b)
  CORDON_TIE_IF(3, a, b, c)
  CORDON_TIE_IF(4, a, b, c, d)
  CORDON_TIE_IF(5, a, b, c, d, e)
  CORDON_TIE_IF(6, a, b, c, d, e, f)
  CORDON_TIE_IF(7, a, b, c, d, e, f, g)
  CORDON_TIE_IF(8, a, b, c, d, e, f, g, h)
  CORDON_TIE_IF(9, a, b, c, d, e, f, g, h, i)
  CORDON_TIE_IF(10, a, b, c, d, e, f, g, h, i, j)
  CORDON_TIE_IF(11, a, b, c, d, e, f, g, h, i, j, k)
  CORDON_TIE_IF(12, a, b, c, d, e, f, g, h, i, j, k, l)
}

#undef CORDON_TIE_IF

class Packer {
 public:
  template <typename... Values>
  void operator()(const Values&... values) {
    (put(values), ...);
  }
  std::string bytes;

 private:
  template <typename Value>
  void put(const Value& value) {
    if constexpr (std::is_trivially_copyable_v<Value> && !requires { value.second; }) {
      bytes.append(reinterpret_cast<const char*>(&value), sizeof value);
    } else if constexpr (std::is_same_v<Value, std::string>) {
      put(value.size());
      bytes += value;
    } else if constexpr (requires { value.second; }) {
      (*this)(value.first, value.second);
    } else if constexpr (requires { value.size(); }) {
      put(value.size());
      for (const auto& item : value) put(item);
    } else if constexpr (requires { value.has_value(); }) {
      put(value.has_value());
      if (value) put(*value);
    } else if constexpr (requires { value.index(); }) {
      put(value.index());
      std::visit([this](const auto& held) { this->put(held); }, value);
    } else {
      std::apply(*this, members_of(value));
    }
  }
};

class Unpacker {
 public:
  explicit Unpacker(std::string_view bytes) : bytes_(bytes) {}

  template <typename... Values>
  void operator()(Values&... values) {
    (get(values), ...);
  }

 private:
  std::string_view next(size_t size) {
    if (bytes_.size() < size) throw SystemError("read a message", EPROTO);
    const std::string_view taken = bytes_.substr(0, size);
    bytes_.remove_prefix(size);
    return taken;
  }

  template <typename Value>
  Value take() {
    Value value{};
    get(value);
    return value;
  }

  template <typename... Kinds>
  void get_held(std::variant<Kinds...>& value) {
    auto index = take<size_t>();
    ((index-- == 0 ? get(value.template emplace<Kinds>()) : void()), ...);
  }

  template <typename Value>
  void get(Value& value) {
    if constexpr (std::is_trivially_copyable_v<Value>) {
      std::memcpy(static_cast<void*>(&value), next(sizeof value).data(), sizeof value);
    } else if constexpr (std::is_same_v<Value, std::string>) {
      value = next(take<size_t>());
    } else if constexpr (requires { typename Value::mapped_type; }) {
      value.clear();
      for (auto left = take<size_t>(); left > 0; --left) get(value[take<std::string>()]);
    } else if constexpr (requires { value.resize(0); }) {
      value.resize(take<size_t>());
      for (auto& item : value) get(item);
    } else if constexpr (requires { value.has_value(); }) {
      if (take<bool>()) get(value.emplace());
    } else if constexpr (requires { value.index(); }) {
      get_held(value);
    } else {
      std::apply(*this, members_of(value));
    }
  }

  std::string_view bytes_;
};

template <typename Value>
std::string packed(const Value& value) {
  Packer packer;
  packer(value);
  return std::move(packer.bytes);
}

template <typename Value>
Value unpacked(std::string_view bytes) {
  Value value{};
  Unpacker{bytes}(value);
  return value;
}

}  // namespace cordon
