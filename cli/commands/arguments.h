#ifndef TIDEMARK_CLI_COMMANDS_ARGUMENTS_H_
#define TIDEMARK_CLI_COMMANDS_ARGUMENTS_H_

#include <cstdint>
#include <optional>
#include <string>
#include <utility>
#include <vector>

namespace tidemark::cli {

struct Flag {
  const char* name;
  const char* value;  // As --help shows it. "0|1" marks a switch: --log means --log=1.
  const char* help;
};

class Arguments;

// A subcommand, such as `tidemark run`: its help text, its flags and its entry point.
struct Command {
  const char* name;
  const char* operands;
  const char* summary;
  std::vector<Flag> flags;
  const char* examples;
  int (*run)(const Arguments&);         // Returns the exit status.
  bool operands_are_a_command = false;  // Flag parsing ends at the first operand.
  bool hidden = false;                  // Left out of --help; for the library's use.
};

// The parsed flags and operands that follow the subcommand's name.
class Arguments {
 public:
  // `argv[0]` is the command's name. Throws an Error that names a bad flag and the valid ones.
  Arguments(const Command& command, int argc, char** argv);

  bool wants_help() const { return wants_help_; }
  const std::vector<std::string>& operands() const { return operands_; }

  std::vector<std::string> All(const std::string& flag) const;
  std::optional<std::string> Last(const std::string& flag) const;
  std::optional<int> Number(const std::string& flag, int least, int most) const;
  std::optional<uint64_t> Size(const std::string& flag) const;
  bool IsOn(const std::string& flag) const { return Number(flag, 0, 1) == 1; }  // Of a switch.

  [[noreturn]] void RefuseValue(const std::string& flag) const;
  [[noreturn]] void RefuseOperands(const std::string& problem) const;

 private:
  [[noreturn]] void Refuse(const std::string& problem, const std::string& flag) const;

  const Command& command_;
  bool wants_help_ = false;
  std::vector<std::pair<std::string, std::string>> values_;
  std::vector<std::string> operands_;
};

std::string Usage(const Command& command);
std::string Help(const Command& command);

}  // namespace tidemark::cli

#endif  // TIDEMARK_CLI_COMMANDS_ARGUMENTS_H_
