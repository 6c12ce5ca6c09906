#include "common/base/json_stream.h"

#include <boost/json/basic_parser_impl.hpp>
#include <boost/json/value_stack.hpp>

namespace minion {
namespace {

constexpr std::int64_t kBytesOfAValue = 64;
constexpr std::size_t kDeepestKept = 128;
// A client may write an object's managedFields, and Go's decoder lets it nest them 10,000 deep.
constexpr std::size_t kDeepestSkipped = 10'100;

struct AdoptedJson : Json {
  explicit AdoptedJson(boost::json::value value) {
    value_ = new boost::json::value(std::move(value));
  }
};

// Takes the events of Boost's parser. It builds each item, and the rest of the document, on a stack
// of its own.
class ValueBuilder {
 public:
  using ErrorCode = boost::json::error_code;
  using Text = boost::json::string_view;

  static constexpr std::size_t max_array_size = boost::json::array::max_size();
  static constexpr std::size_t max_object_size = boost::json::object::max_size();
  static constexpr std::size_t max_string_size = boost::json::string::max_size();
  static constexpr std::size_t max_key_size = boost::json::string::max_size();

  explicit ValueBuilder(JsonStream::Options options) : options_(std::move(options)) {}

  Bytes most_held() const { return options_.most_held; }
  bool is_full() const { return document_.held + item_.held > options_.most_held.count; }

  bool on_document_begin(ErrorCode& /*error*/) { return true; }
  bool on_document_end(ErrorCode& /*error*/) {
    options_.on_document(document_.take());
    return true;
  }

  bool on_object_begin(ErrorCode& error) { return open(error, false); }
  bool on_array_begin(ErrorCode& error) {
    return open(error,
                options_.on_item && levels_.size() == array_level() && key_ == options_.array);
  }
  bool on_object_end(std::size_t /*size*/, ErrorCode& error) {
    const std::size_t kept = close();
    return add(error, 0, [&](auto& stack) { stack.push_object(kept); });
  }
  bool on_array_end(std::size_t /*size*/, ErrorCode& error) {
    const std::size_t kept = close();
    return add(error, 0, [&](auto& stack) { stack.push_array(kept); });
  }

  bool on_key_part(Text part, std::size_t whole_size, ErrorCode& error) {
    if (whole_size == part.size()) key_.clear();
    key_ += part;
    return std::ssize(key_) <= options_.most_held.count || charge(key_.size(), error);
  }
  bool on_key(Text part, std::size_t whole_size, ErrorCode& error) {
    if (!on_key_part(part, whole_size, error)) return false;
    if (skipped_at_) return true;
    if (options_.skips && options_.skips(levels_.back().key, key_)) {
      skipped_at_ = levels_.size();
      return true;
    }
    target().stack().push_key(key_);
    return charge(key_.size(), error);
  }

  bool on_string_part(Text part, std::size_t /*whole_size*/, ErrorCode& error) {
    if (skipped_at_) return true;
    target().stack().push_chars(part);
    return charge(part.size(), error);
  }
  bool on_string(Text part, std::size_t /*whole_size*/, ErrorCode& error) {
    return add(error, part.size(), [&](auto& stack) { stack.push_string(part); });
  }
  bool on_int64(std::int64_t number, Text /*text*/, ErrorCode& error) {
    return add(error, 0, [&](auto& stack) { stack.push_int64(number); });
  }
  bool on_uint64(std::uint64_t number, Text /*text*/, ErrorCode& error) {
    return add(error, 0, [&](auto& stack) { stack.push_uint64(number); });
  }
  bool on_double(double number, Text /*text*/, ErrorCode& error) {
    return add(error, 0, [&](auto& stack) { stack.push_double(number); });
  }
  bool on_bool(bool value, ErrorCode& error) {
    return add(error, 0, [&](auto& stack) { stack.push_bool(value); });
  }
  bool on_null(ErrorCode& error) {
    return add(error, 0, [](auto& stack) { stack.push_null(); });
  }
  static bool on_number_part(Text /*text*/, ErrorCode& /*error*/) { return true; }
  static bool on_comment_part(Text /*text*/, ErrorCode& /*error*/) { return true; }
  static bool on_comment(Text /*text*/, ErrorCode& /*error*/) { return true; }

 private:
  // A stack keeps its memory, so each value gets a new one. An idle watch would otherwise hold the
  // memory of its largest event.
  struct PartialValue {
    boost::json::value_stack& stack() {
      if (!values) values.emplace().reset();
      return *values;
    }
    Json take() {
      Json value = AdoptedJson(stack().release());
      values.reset();
      held = 0;
      return value;
    }

    std::optional<boost::json::value_stack> values;
    std::int64_t held = 0;
  };

  // An object or an array that has begun and not ended.
  struct Level {
    std::string key;  // Empty unless it is a member of an object.
    bool has_the_items = false;
    std::size_t kept = 0;
  };

  std::size_t array_level() const { return options_.array.empty() ? 0 : 1; }
  bool in_the_items() const {
    return levels_.size() > array_level() && levels_[array_level()].has_the_items;
  }
  PartialValue& target() { return in_the_items() ? item_ : document_; }

  bool open(ErrorCode& error, bool has_the_items) {
    if (!skipped_at_ && levels_.size() == kDeepestKept) {
      error = boost::json::error::too_deep;
      return false;
    }
    levels_.push_back({std::exchange(key_, {}), has_the_items});
    return true;
  }

  std::size_t close() {
    const std::size_t kept = levels_.back().kept;
    levels_.pop_back();
    return kept;
  }

  // For a value that is complete.
  template <class Push>
  bool add(ErrorCode& error, std::size_t text_size, Push push) {
    key_.clear();
    if (skipped_at_) {
      if (skipped_at_ == levels_.size()) skipped_at_.reset();
      return true;
    }
    push(target().stack());
    if (!charge(text_size + kBytesOfAValue, error)) return false;
    if (in_the_items() && levels_.size() == array_level() + 1) {
      options_.on_item(item_.take());
    } else if (!levels_.empty()) {
      ++levels_.back().kept;
    }
    return true;
  }

  bool charge(std::size_t size, ErrorCode& error) {
    target().held += static_cast<std::int64_t>(size);
    if (!is_full()) return true;
    error = boost::json::error::object_too_large;
    return false;
  }

  JsonStream::Options options_;
  PartialValue document_;
  PartialValue item_;
  std::vector<Level> levels_;
  std::string key_;                        // Of the value that comes next.
  std::optional<std::size_t> skipped_at_;  // The depth of the member that is being left out.
};

boost::json::parse_options stream_parse_options() {
  boost::json::parse_options options;
  options.max_depth = kDeepestSkipped;
  return options;
}

}  // namespace

struct JsonStream::State {
  explicit State(Options options) : parser(stream_parse_options(), std::move(options)) {}

  boost::json::basic_parser<ValueBuilder> parser;
  bool in_a_document = false;
  Result<> outcome;
};

JsonStream::JsonStream(Options options) : state_(std::make_unique<State>(std::move(options))) {}
JsonStream::~JsonStream() = default;

Result<> JsonStream::feed(std::string_view bytes) {
  auto& [parser, in_a_document, outcome] = *state_;
  while (outcome) {
    if (!in_a_document) {
      bytes.remove_prefix(std::min(bytes.find_first_not_of(" \t\r\n"), bytes.size()));
    }
    if (bytes.empty()) break;
    boost::json::error_code error;
    bytes.remove_prefix(parser.write_some(true, bytes.data(), bytes.size(), error));
    in_a_document = !parser.done();
    if (parser.handler().is_full()) {
      outcome = fail("a JSON value takes more than {}", parser.handler().most_held());
    } else if (error) {
      outcome = fail("invalid JSON ({})", error.message());
    } else if (!in_a_document) {
      parser.reset();
    }
  }
  return outcome;
}

Result<> JsonStream::finish() const {
  if (state_->outcome && state_->in_a_document) return fail("invalid JSON (it is cut short)");
  return state_->outcome;
}

Bytes footprint(JsonView value) {
  std::int64_t size = kBytesOfAValue + std::ssize(value.text());
  for (const JsonView item : value.items()) size += footprint(item).count;
  for (const auto& [key, member] : value.members())
    size += std::ssize(key) + footprint(member).count;
  return Bytes(size);
}

}  // namespace minion
