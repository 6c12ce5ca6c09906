#include "common/mesos/answer_splitter.h"

namespace minion::mesos {
namespace {

// How many brackets are open before that of a list, and before that of an item.
constexpr std::int64_t kListDepth = 2;
constexpr std::int64_t kItemDepth = 3;

bool is_escaped(std::string_view text, std::size_t at) {
  std::size_t backslashes = 0;
  while (backslashes < at && text[at - backslashes - 1] == '\\') ++backslashes;
  return backslashes % 2 == 1;
}

std::string_view last_quoted(std::string_view text) {
  const std::size_t end = text.rfind('"');
  if (end == std::string_view::npos) return {};
  const std::string_view before = text.substr(0, end);
  return before.substr(before.rfind('"') + 1);
}

}  // namespace

Result<> AnswerSplitter::feed(std::string_view bytes) {
  std::size_t at = unread_.size();
  unread_ += bytes;
  const std::string_view text = unread_;
  std::size_t used = 0;
  for (; at < text.size(); ++at) {
    if (in_string_) {
      at = text.find('"', at);
      if (at == std::string_view::npos) break;
      in_string_ = is_escaped(text, at);
      continue;
    }
    const char sign = text[at];
    if (sign == '"') {
      in_string_ = true;
    } else if (sign == '{' || sign == '[') {
      if (depth_ == kListDepth && sign == '[') list_ = last_quoted(text.substr(used, at - used));
      if (depth_ == kItemDepth && !list_.empty()) {
        outline_ += text.substr(used, at - used);
        used = at;
      }
      ++depth_;
    } else if (sign == '}' || sign == ']') {
      --depth_;
      if (depth_ == kListDepth) list_.clear();
      if (depth_ != kItemDepth || list_.empty()) continue;
      const auto item = Json::parse(text.substr(used, at + 1 - used));
      if (!item) return fail(item.error());
      take_(list_, *item);
      outline_ += '0';
      used = at + 1;
    }
  }
  unread_.erase(0, used);
  if (std::ssize(outline_) + std::ssize(unread_) > longest_.count) {
    return fail("one item of the answer is larger than {}", longest_);
  }
  return {};
}

}  // namespace minion::mesos
