// Our own parsers, each with what must hold for any input. A target aborts if that does not.
#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace minion::fuzz {

struct Target {
  std::string_view name;
  // Tells whether the parser accepted the input.
  bool (*run)(std::string_view input);
  // Good inputs, for the fuzzer to start from.
  std::vector<std::string> examples;
};

Target recordio_target();
Target docker_target();
Target http_target();
Target spdy_target();
Target channels_target();
Target quantities_target();
Target manifests_target();
Target checkpoints_target();
Target images_target();
Target csi_target();

std::vector<Target> all_targets();

}  // namespace minion::fuzz
