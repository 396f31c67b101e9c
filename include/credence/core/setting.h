#pragma once

/// The accessors of one member of `settings_`, in a base of options whose derived type is `Self`. Unlike TORCH_ARG's,
/// the setter returns that type, so that calls chain in any order.
#define CREDENCE_SETTING(Settings, name)                            \
  Self& name(const decltype(Settings::name)& value) {               \
    settings_.name = value;                                         \
    return static_cast<Self&>(*this);                               \
  }                                                                 \
  [[nodiscard]] const auto& name() const { return settings_.name; } \
  auto& name() { return settings_.name; }
