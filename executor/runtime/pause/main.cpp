// The program that Minion puts into containers. It has no C library, so it runs in any image and
// costs a pod a few pages.
//
//   pause                     Holds a pod's namespaces until SIGTERM or SIGINT.
//   pause TEXT COMMAND...     The gate: becomes COMMAND once /proc/self/cgroup has TEXT in it.
//
// The move into the executor's cgroup is itself what opens the gate, so there is no signal that
// an executor could die before sending.

#include <asm/errno.h>
#include <asm/unistd.h>
#include <linux/fcntl.h>

namespace {

constexpr long kSigint = 2;
constexpr long kSigterm = 15;
constexpr long kSigchld = 17;
constexpr long kSigBlock = 0;
constexpr long kSigSetmask = 2;
constexpr unsigned long kStopSignals = 1UL << (kSigint - 1) | 1UL << (kSigterm - 1);

// Gives the result, or the negated errno.
long system_call(long number, long a = 0, long b = 0, long c = 0, long d = 0) {
#if defined(__x86_64__)
  register long r10 asm("r10") = d;
  asm volatile("syscall"
               : "+a"(number)
               : "D"(a), "S"(b), "d"(c), "r"(r10)
               : "rcx", "r11", "memory");
  return number;
#elif defined(__aarch64__)
  register long x8 asm("x8") = number;
  register long x0 asm("x0") = a;
  register long x1 asm("x1") = b;
  register long x2 asm("x2") = c;
  register long x3 asm("x3") = d;
  asm volatile("svc 0" : "+r"(x0) : "r"(x8), "r"(x1), "r"(x2), "r"(x3) : "memory");
  return x0;
#else
#error "Minion runs on x86-64 and arm64"
#endif
}

long address(const void* pointer) {
  return reinterpret_cast<long>(pointer);
}

// What follows `prefix` in `text`, or null if it does not begin so.
const char* after(const char* text, const char* prefix) {
  for (; *prefix != '\0'; ++prefix, ++text) {
    if (*text != *prefix) return nullptr;
  }
  return text;
}

bool contains(const char* text, const char* part) {
  for (; *text != '\0'; ++text) {
    if (after(text, part) != nullptr) return true;
  }
  return false;
}

void print_error(const char* text) {
  long length = 0;
  while (text[length] != '\0') ++length;
  system_call(__NR_write, 2, address(text), length);
}

struct Timeout {
  long seconds;
  long nanoseconds;
};

// Gives the signal, or something negative. PID 1 gets only the signals that it handles or blocks.
long await_stop_signal(const Timeout* timeout) {
  return system_call(__NR_rt_sigtimedwait, address(&kStopSignals), 0, address(timeout),
                     sizeof(kStopSignals));
}

// Where a pod shares its processes, every orphan becomes ours. With SIGCHLD ignored, the kernel
// reaps them.
void ignore_children() {
  static constexpr unsigned long kIgnore[4] = {1};  // A sigaction whose handler is SIG_IGN.
  system_call(__NR_rt_sigaction, kSigchld, address(kIgnore), 0, sizeof(kStopSignals));
}

bool own_cgroups_contain(const char* part) {
  static char text[16384];
  const long file = system_call(__NR_openat, AT_FDCWD, address("/proc/self/cgroup"), O_RDONLY);
  const long length = system_call(__NR_read, file, address(text), sizeof(text) - 1);
  system_call(__NR_close, file);
  text[length > 0 ? length : 0] = '\0';
  return contains(text, part);
}

long execute(const char* path, char** command, char** environment) {
  return system_call(__NR_execve, address(path), address(command), address(environment));
}

// Looks for the command as runc does. It returns only with the reason why it could not run.
long search_and_execute(char** command, char** environment) {
  if (contains(command[0], "/")) return execute(command[0], command, environment);
  const char* search = "";
  for (char** variable = environment; *variable != nullptr; ++variable) {
    if (const char* value = after(*variable, "PATH=")) search = value;
  }
  static char path[4096];
  long reason = -ENOENT;
  while (*search != '\0') {
    unsigned long length = 0;
    const auto append = [&](char letter) {
      if (length < sizeof(path) - 1) path[length++] = letter;
    };
    for (; *search != '\0' && *search != ':'; ++search) append(*search);
    if (*search == ':') ++search;
    if (length > 0) append('/');
    for (const char* letter = command[0]; *letter != '\0'; ++letter) append(*letter);
    path[length] = '\0';
    const long error = execute(path, command, environment);
    if (error != -ENOENT && error != -ENOTDIR) reason = error;
  }
  return reason;
}

long run(long count, char** arguments, char** environment) {
  unsigned long original_mask = 0;
  system_call(__NR_rt_sigprocmask, kSigBlock, address(&kStopSignals), address(&original_mask),
              sizeof(original_mask));
  if (count < 3) {
    ignore_children();
    while (await_stop_signal(nullptr) < 0) continue;
    return 0;
  }

  for (Timeout pause{0, 1'000'000}; !own_cgroups_contain(arguments[1]);) {
    if (const long signal = await_stop_signal(&pause); signal > 0) return 128 + signal;
    if (pause.nanoseconds < 50'000'000) pause.nanoseconds += 1'000'000;
  }
  system_call(__NR_rt_sigprocmask, kSigSetmask, address(&original_mask), 0, sizeof(original_mask));
  const bool missing = search_and_execute(arguments + 2, environment) == -ENOENT;
  print_error("minion: cannot run ");
  print_error(arguments[2]);
  print_error(missing ? ": not found\n" : ": it is not executable here\n");
  return missing ? 127 : 126;
}

}  // namespace

// The kernel leaves on the stack the count of arguments, the arguments, a null, and the
// environment.
extern "C" void start_with_stack(long* stack) {
  char** arguments = reinterpret_cast<char**>(stack + 1);
  system_call(__NR_exit_group, run(stack[0], arguments, arguments + stack[0] + 1));
}

#if defined(__x86_64__)
asm(".text; .globl _start; _start: mov %rsp, %rdi; call start_with_stack");
#else
asm(".text; .globl _start; _start: mov x0, sp; bl start_with_stack");
#endif
