#include "scheduler/shell/stock_scheduler.h"

#include "common/base/strings.h"
#include "scheduler/model/settings.h"

namespace minion::scheduler {

Task<Result<>> check_for_stock_scheduler(kube::Client& client, std::string scheduler_name) {
  if (scheduler_name != Settings().scheduler_name) co_return Result<>();
  const std::string path =
      kube::object_path("apis/coordination.k8s.io/v1", "leases", "kube-system", "kube-scheduler");
  const auto lease = co_await client.get(path);
  if (!lease) co_return Result<>();
  const JsonView spec = (*lease)["spec"];
  const auto renewed = parse_time(spec["renewTime"].text());
  if (spec["holderIdentity"].text().empty() || !renewed || *renewed + 30s < WallClock::now()) {
    co_return Result<>();
  }
  co_return fail(
      "a kube-scheduler ({}) already places the pods of {}; stop it and wait 30 s, or give this "
      "one another --scheduler-name and set that as the pods' schedulerName",
      printable(spec["holderIdentity"].text()), scheduler_name);
}

}  // namespace minion::scheduler
