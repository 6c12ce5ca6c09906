// Decodes JSON as its bytes arrive, so that a long array costs only the memory of one item. No I/O.
#pragma once

#include <functional>

#include "common/base/json.h"
#include "common/base/units.h"

namespace minion {

class JsonStream {
 public:
  struct Options {
    // Gets each document of the stream, without the items that `on_item` has had.
    std::function<void(Json document)> on_document;
    // If it is set, this gets each item of the array that is a document's member `array`. With no
    // such name, the document is itself the array.
    std::string array;
    std::function<void(JsonView item)> on_item;
    // Whether to leave out the member `key` of an object that is itself the member `parent`.
    std::function<bool(std::string_view parent, std::string_view key)> skips;
    // The stream fails rather than hold more than this, as footprint() counts it.
    Bytes most_held = mebibytes(256);
  };

  explicit JsonStream(Options options);
  JsonStream(const JsonStream&) = delete;
  ~JsonStream();

  // After a failure, every later call fails too.
  Result<> feed(std::string_view bytes);
  // Fails if the bytes have ended inside a document.
  Result<> finish() const;

 private:
  struct State;
  std::unique_ptr<State> state_;
};

// About how much memory a value takes once it is decoded: its strings and keys, and 64 bytes for
// each value. That can be 20 times the length of its text.
Bytes footprint(JsonView value);

}  // namespace minion
