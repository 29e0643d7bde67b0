// precision search: hands over to the Python package, which has the search.

#include <fcntl.h>
#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <csignal>
#include <cstdlib>
#include <filesystem>
#include <string>
#include <system_error>
#include <vector>

#include "client/cli/commands.h"
#include "server/core/base/descriptor.h"
#include "server/core/base/escape.h"
#include "server/core/base/text.h"

namespace precision {
namespace {

// It imports the packages above the module, and so all that those need, but does not run it.
constexpr const char* kProbe =
    "import importlib.util, sys\n"
    "if not importlib.util.find_spec('precision_client.kernels.__main__'):\n"
    "    sys.exit('its precision_client is too old')";

// pip installs precision-python beside this program. It starts the Python that has the wheels,
// which need not be on the path.
std::string ChoosePython() {
  const char* const named = std::getenv("PRECISION_PYTHON");
  if (named != nullptr && *named != '\0') return named;
  std::error_code error;
  const std::filesystem::path beside =
      std::filesystem::read_symlink("/proc/self/exe", error).replace_filename("precision-python");
  return !error && std::filesystem::exists(beside, error) ? beside.string() : "python3";
}

std::vector<char*> Argv(std::vector<std::string>& words) {
  std::vector<char*> argv;
  argv.reserve(words.size() + 1);
  for (std::string& word : words) argv.push_back(word.data());
  argv.push_back(nullptr);
  return argv;
}

Status CannotStart(const std::string& python, int error) {
  return Invalid(
      "search cannot start {}: {}. Install Python 3.9 or later with the wheels precision_client "
      "and precision_engine, or name another interpreter in PRECISION_PYTHON",
      python, std::generic_category().message(error));
}

std::string ReadToEnd(const Descriptor& pipe) {
  std::string text;
  std::array<char, 4096> buffer;
  while (const ssize_t got = read(pipe.get(), buffer.data(), buffer.size())) {
    if (got < 0 && errno != EINTR) break;
    if (got > 0) text.append(buffer.data(), got);
  }
  return text;
}

// Python exits with 1 if it lacks a module, which after the exec would read as a finding.
Status CheckPackage(const std::string& python) {
  std::array<int, 2> ends = {};
  if (pipe2(ends.data(), O_CLOEXEC) != 0) return CannotStart(python, errno);
  const Descriptor from_child(ends[0]);
  pid_t child = 0;
  {
    const Descriptor to_parent(ends[1]);
    posix_spawn_file_actions_t files;
    posix_spawn_file_actions_init(&files);
    posix_spawn_file_actions_adddup2(&files, to_parent.get(), STDERR_FILENO);
    posix_spawn_file_actions_addopen(&files, STDIN_FILENO, "/dev/null", O_RDONLY, 0);
    posix_spawn_file_actions_addopen(&files, STDOUT_FILENO, "/dev/null", O_WRONLY, 0);
    // If the caller ignores it, a child's status is lost.
    std::signal(SIGCHLD, SIG_DFL);
    std::vector<std::string> words = {python, "-c", kProbe};
    const int error =
        posix_spawnp(&child, python.c_str(), &files, nullptr, Argv(words).data(), environ);
    posix_spawn_file_actions_destroy(&files);
    if (error != 0) return CannotStart(python, error);
  }
  const std::string said = ReadToEnd(from_child);
  int status = 0;
  if (waitpid(child, &status, 0) == child && status == 0) return OkStatus();
  return Invalid(
      "{0} cannot load the search: {1}. Install the wheels and NumPy with '{0} -m pip install "
      "precision_*.whl numpy', or name another interpreter in PRECISION_PYTHON",
      python,
      Trim(said).empty() ? "it gives no reason" : Abbreviate(Split(Trim(said), '\n').back(), 300));
}

}  // namespace

ExitStatus SearchCommand(const std::vector<std::string>& arguments) {
  const std::string python = ChoosePython();
  if (const Status usable = CheckPackage(python); !usable.ok()) return Complain(usable);
  std::vector<std::string> words = {python, "-m", "precision_client.kernels"};
  words.insert(words.end(), arguments.begin(), arguments.end());
  execvp(python.c_str(), Argv(words).data());
  return Complain(CannotStart(python, errno));
}

}  // namespace precision
