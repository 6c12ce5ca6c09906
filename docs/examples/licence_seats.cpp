// A resource of the whole cluster: three seats of a licence. A pod that has the label
// example.com/licensed takes one, and finds its number in the annotation example.com/seat.
#include "scheduler/placement/plugin.h"

namespace minion::scheduler {
namespace {

class LicenceSeatsRule : public Rule {
 public:
  explicit LicenceSeatsRule(const Request& request) {
    for (const std::string seat : {"1", "2", "3"}) {
      // A pod that needs a new task keeps the seat that it has.
      if (request.has(hold(seat)) || (!seat_ && request.may_have(hold(seat)))) seat_ = seat;
    }
  }

  Refusal filter(const Candidate& /*candidate*/) const override {
    return seat_ ? Refusal() : "all 3 licence seats are taken";
  }

  void reserve(Candidate& /*candidate*/, Claim& claim) const override {
    claim.holds.push_back(hold(*seat_));
  }

  void bind(const Claim& /*claim*/, StringMap& annotations) const override {
    annotations["example.com/seat"] = *seat_;
  }

 private:
  static std::string hold(const std::string& seat) { return "example.com/seat/" + seat; }

  std::optional<std::string> seat_;
};

}  // namespace

Plugin licence_seats_plugin() {
  return {.order = 5, .prepare = [](const Request& request) -> std::unique_ptr<Rule> {
            if (!request.pod.meta.labels.contains("example.com/licensed")) return nullptr;
            return std::make_unique<LicenceSeatsRule>(request);
          }};
}

}  // namespace minion::scheduler
