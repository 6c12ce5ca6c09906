#include "common/base/process.h"
#include "minion/commands.h"

int main(int argc, char** argv) {
  minion::prepare_process();
  return minion::dispatch({argv + (argc > 0 ? 1 : 0), argv + argc});
}
