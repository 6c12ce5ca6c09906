// libFuzzer's way in. MINION_FUZZ_TARGET names the target, and the last argument the corpus.
#include <cstdint>

#include "common/base/files.h"
#include "common/base/process.h"
#include "targets.h"

namespace {

bool (*run_target)(std::string_view) = nullptr;

}  // namespace

extern "C" int LLVMFuzzerInitialize(const int* argc, char*** argv) {
  const std::string corpus = (*argv)[*argc - 1];
  for (const minion::fuzz::Target& target : minion::fuzz::all_targets()) {
    if (target.name != minion::environment_variable("MINION_FUZZ_TARGET")) continue;
    run_target = target.run;
    // It fails, harmlessly, when the argument is one input to replay.
    for (std::size_t i = 0; i < target.examples.size(); ++i) {
      std::ignore =
          minion::replace_file(fmt::format("{}/example-{}", corpus, i), target.examples[i]);
    }
  }
  minion::invariant(run_target != nullptr, "MINION_FUZZ_TARGET names a target");
  return 0;
}

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* bytes, std::size_t size) {
  run_target({reinterpret_cast<const char*>(bytes), size});
  return 0;
}
