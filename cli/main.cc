#include <absl/strings/str_format.h>

#include <clocale>
#include <exception>

#include "cli/commands/commands.h"
#include "cli/error.h"
#include "cli/terminal.h"

namespace tidemark::cli {
namespace {

int Answer(const std::string& text) {
  Print(text);
  return 0;
}

std::string Overview(const std::vector<Command>& commands) {
  std::string text =
      "Usage: tidemark COMMAND [OPTION...]\n\n"
      "Runs programs on the Tidemark allocator, and shows what they leak.\n\nCommands:\n";
  for (const Command& command : commands) {
    if (!command.hidden) absl::StrAppendFormat(&text, "  %-8s%s\n", command.name, command.summary);
  }
  return text +
         "\nExamples:\n"
         "  tidemark run --leaks=report -- ./server    find leaks while it runs, and at exit\n"
         "  tidemark scan 4242                         see them now\n"
         "  tidemark report tidemark.4242.json         see them later\n\n"
         "'tidemark COMMAND --help' lists a command's options. '--version' gives the version.\n";
}

int Dispatch(int argc, char** argv) {
  const std::vector<Command> commands = {RunCommand(), ScanCommand(), ReportCommand(),
                                         DoctorCommand(), MatchCommand()};
  const std::string first = argc > 1 ? argv[1] : "";
  if (first == "--version") return Answer("tidemark " TIDEMARK_VERSION "\n");
  const bool wants_help = first == "--help" || first == "-h" || first == "help";
  if (wants_help && argc == 2) return Answer(Overview(commands));

  const std::string name = wants_help ? argv[2] : first;
  std::string valid;
  for (const Command& command : commands) {
    if (!command.hidden) valid += command.name + std::string(", ");
    if (name != command.name) continue;
    if (wants_help) return Answer(Help(command));
    const Arguments arguments(command, argc - 1, argv + 1);
    return arguments.wants_help() ? Answer(Help(command)) : command.run(arguments);
  }
  throw UsageError((argc > 1 ? "unknown command '" + name + "'" : "no command given") +
                   "; valid commands: " + valid + "--help, --version");
}

}  // namespace
}  // namespace tidemark::cli

int main(int argc, char** argv) {
  namespace cli = tidemark::cli;
  std::setlocale(LC_CTYPE, "C.UTF-8");  // All output is UTF-8, whatever the user's locale.
  try {
    return cli::Dispatch(argc, argv);
  } catch (const cli::Error& error) {
    cli::Say(error.what());
    return error.exit_status();
  } catch (const std::exception& error) {
    cli::Say(error.what());
    return cli::Error::kFailure;
  }
}
