#include "cli/commands/arguments.h"

#include <absl/strings/numbers.h>
#include <absl/strings/str_format.h>
#include <getopt.h>

#include <string_view>

#include "cli/error.h"

namespace tidemark::cli {
namespace {

constexpr int kOperand = 1;  // From getopt, when its option string starts with '-'.

std::string Spelling(const Flag& flag) { return absl::StrFormat("--%s=%s", flag.name, flag.value); }

}  // namespace

Arguments::Arguments(const Command& command, int argc, char** argv) : command_(command) {
  std::vector<option> options;
  for (const Flag& flag : command.flags) {
    const bool is_switch = std::string_view(flag.value) == "0|1";
    options.push_back({flag.name, is_switch ? optional_argument : required_argument, nullptr, 0});
  }
  options.push_back({"help", no_argument, nullptr, 'h'});
  options.push_back({});

  const char* letters = command.operands_are_a_command ? "+:h" : "-:h";
  for (int at = optind, index = 0, found = 0;
       (found = getopt_long(argc, argv, letters, options.data(), &index)) != -1; at = optind) {
    const std::string word = argv[at];
    const std::string name = options[index].name;
    if (found == kOperand) {
      operands_.emplace_back(optarg);
    } else if (found == 'h') {
      wants_help_ = true;
    } else if (found == ':' || (optarg != nullptr && *optarg == '\0')) {
      Refuse("no value in option", word);
    } else if (found != 0 || word.substr(0, word.find('=')) != "--" + name) {
      // getopt accepts abbreviated names. Refuse them, as TIDEMARK_OPTIONS does.
      Refuse("unknown option", word);
    } else {
      values_.emplace_back(name, optarg != nullptr ? optarg : "1");
    }
  }
  operands_.insert(operands_.end(), argv + optind, argv + argc);
}

std::vector<std::string> Arguments::All(const std::string& flag) const {
  std::vector<std::string> all;
  for (const auto& [name, value] : values_) {
    if (name == flag) all.push_back(value);
  }
  return all;
}

std::optional<std::string> Arguments::Last(const std::string& flag) const {
  const std::vector<std::string> all = All(flag);
  return all.empty() ? std::nullopt : std::optional(all.back());
}

std::optional<int> Arguments::Number(const std::string& flag, int least, int most) const {
  const std::optional<std::string> text = Last(flag);
  if (!text) return std::nullopt;
  int number = 0;
  if (!absl::SimpleAtoi(*text, &number) || number < least || number > most) RefuseValue(flag);
  return number;
}

std::optional<uint64_t> Arguments::Size(const std::string& flag) const {
  const std::optional<std::string> text = Last(flag);
  if (!text) return std::nullopt;
  uint64_t size = 0;
  if (!absl::SimpleAtoi(*text, &size)) RefuseValue(flag);
  return size;
}

void Arguments::RefuseValue(const std::string& flag) const {
  Refuse("bad value in option", "--" + flag + "=" + Last(flag).value_or(""));
}

void Arguments::RefuseOperands(const std::string& problem) const {
  throw UsageError(problem + "; usage: " + Usage(command_));
}

void Arguments::Refuse(const std::string& problem, const std::string& flag) const {
  std::string valid;
  for (const Flag& each : command_.flags) valid += Spelling(each) + ", ";
  throw UsageError(problem + " '" + flag.substr(0, 100) + "'; valid options: " + valid + "--help");
}

std::string Usage(const Command& command) {
  return absl::StrFormat("tidemark %s%s%s%s", command.name,
                         command.flags.empty() ? "" : " [OPTION...]",
                         *command.operands == '\0' ? "" : " ", command.operands);
}

std::string Help(const Command& command) {
  std::string help = absl::StrFormat("Usage: %s\n\n%s.\n", Usage(command), command.summary);
  if (!command.flags.empty()) help += "\nOptions:\n";
  for (const Flag& flag : command.flags) {
    absl::StrAppendFormat(&help, "  %s\n      %s\n", Spelling(flag), flag.help);
  }
  return help + "\nExamples:\n" + command.examples;
}

}  // namespace tidemark::cli
