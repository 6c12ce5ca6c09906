// Checks on a Result, or an http::OrRefusal, that show the message when they fail.
#pragma once

#include <string>
#include <string_view>

#include <gtest/gtest.h>

#include "common/base/result.h"

namespace minion::test {

// ASSERT_TRUE(succeeded(result));
template <class T, class E>
testing::AssertionResult succeeded(const tl::expected<T, E>& result) {
  if (result) return testing::AssertionSuccess();
  return testing::AssertionFailure() << "it failed: " << result.error().message;
}

// EXPECT_TRUE(contains(text, "part"));
inline testing::AssertionResult contains(std::string_view text, std::string_view part) {
  if (text.find(part) != std::string_view::npos) return testing::AssertionSuccess();
  return testing::AssertionFailure() << "the text is: " << text;
}

// EXPECT_TRUE(failed_with(result, "part of the message"));
template <class T, class E>
testing::AssertionResult failed_with(const tl::expected<T, E>& result, std::string_view part) {
  if (result) return testing::AssertionFailure() << "it succeeded";
  return contains(result.error().message, part);
}

}  // namespace minion::test
