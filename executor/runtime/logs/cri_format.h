// CRI's format of a container's log, in which each entry is a line. No I/O.
//
//   2026-01-02T03:04:05.678901234Z stdout F text
//
// F ends one of the container's lines, and P is a part of one. containerd drops the carriage return
// of a line that ends in CR LF, as all on a terminal do. So does this, and it then spells the
// time's zone "+00:00". That is the same to any other reader, and lets `kubectl logs` give every
// byte.
#pragma once

#include <array>
#include <optional>
#include <string>

#include "executor/runtime/streams.h"

namespace minion::executor {

struct LogEntry {
  WallTime time;
  bool is_stderr = false;
  bool is_partial = false;  // No newline follows the text.
  std::string_view text;
};

class CriEncoder {
 public:
  void append(const LogEntry& entry, std::string& lines);

 private:
  // Formatting a date would take most of the time, and busy logs have many entries in a second.
  std::chrono::sys_seconds second_ = std::chrono::sys_seconds::min();
  std::string second_text_;
};

// Makes what the container wrote of its entries. What is not an entry is left out.
class CriDecoder {
 public:
  // It leaves out the container's first `skipped` lines, and does not look at the query's `tail`.
  CriDecoder(const LogQuery& query, std::int64_t skipped) : query_(query), skipped_(skipped) {}

  // Takes whole entries.
  std::string add(std::string_view lines);
  std::int64_t lines_begun() const { return lines_begun_; }

 private:
  enum class Place { kLineStart, kInShownLine, kInHiddenLine };

  void add_entry(std::string_view line, std::string& output);

  LogQuery query_;
  std::int64_t skipped_;
  std::int64_t lines_begun_ = 0;
  std::array<Place, 2> places_{};  // For each stream.
};

}  // namespace minion::executor
