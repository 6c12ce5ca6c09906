#include "executor/runtime/pause_program.h"

asm(".pushsection .rodata\n"
    "minion_pause_begin: .incbin \"" MINION_PAUSE_PATH
    "\"\n"
    "minion_pause_end:\n"
    ".popsection");

extern "C" [[gnu::visibility("hidden")]] const char minion_pause_begin[];
extern "C" [[gnu::visibility("hidden")]] const char minion_pause_end[];

namespace minion::executor {

std::string_view pause_program() {
  return {minion_pause_begin, minion_pause_end};
}

}  // namespace minion::executor
