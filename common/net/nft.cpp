#include "common/net/nft.h"

#include <algorithm>

#include "common/base/program.h"

namespace minion::nft {

Task<Result<>> apply(Loop& loop, std::string script) {
  return run_program(loop, {"nft", "--file", "-"}, std::move(script));
}

Task<Result<>> check(Loop& loop, std::string script) {
  return run_program(loop, {"nft", "--check", "--file", "-"}, std::move(script));
}

std::string delete_table(std::string_view table) {
  return fmt::format("add table ip {0}\ndelete table ip {0}\n", table);
}

Writer::Writer(Loop& loop, std::vector<std::string> tables, Callback on_other_writer)
    : loop_(loop), tables_(std::move(tables)), on_other_writer_(std::move(on_other_writer)) {}

// Leaves the notifications unread while a transaction of ours is under way.
class Writer::Pause {
 public:
  explicit Pause(Writer& writer) : writer_(writer) { writer_.readable_->on_readable(nullptr); }
  Pause(const Pause&) = delete;
  ~Pause() {
    writer_.readable_->on_readable([&writer = writer_] { writer.notice_other_writers(0); });
  }

 private:
  Writer& writer_;
};

Result<> Writer::watch() {
  if (changes_) return {};
  auto changes = netlink::NftablesWatch::open(mebibytes(2));
  if (!changes) return fail(changes.error());
  changes_.emplace(std::move(*changes));
  readable_.emplace(loop_, changes_->fd());
  return {};
}

Task<Result<>> Writer::commit(std::string script) {
  if (script.empty()) co_return Result<>();
  if (auto watching = watch(); !watching) co_return watching;
  notice_other_writers(0);
  const Pause pause(*this);
  const Result<> outcome = co_await nft::apply(loop_, std::move(script));
  notice_other_writers(outcome ? 1 : 0);
  co_return outcome;
}

void Writer::notice_other_writers(int own_transactions) {
  int transactions = 0;
  const auto read = changes_->read_changes([&](const netlink::NftablesMessage& change) {
    const auto is_changed = [&](const std::string& table) {
      return change.is_in_ipv4_table(table);
    };
    if (change.kind() == netlink::NftablesMessage::Kind::kGeneration) {
      if (std::exchange(touched_, false)) ++transactions;
    } else if (std::ranges::any_of(tables_, is_changed)) {
      touched_ = true;
    }
  });
  // Lost notifications count as one transaction. During a transaction of ours, it was ours that
  // overflowed the buffer.
  if (!read) {
    touched_ = false;
    transactions = 1;
  }
  if (transactions > own_transactions) on_other_writer_();
}

}  // namespace minion::nft
