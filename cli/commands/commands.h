#ifndef TIDEMARK_CLI_COMMANDS_COMMANDS_H_
#define TIDEMARK_CLI_COMMANDS_COMMANDS_H_

#include "cli/commands/arguments.h"

namespace tidemark::cli {

Command RunCommand();
Command ScanCommand();
Command ReportCommand();
Command DoctorCommand();
Command MatchCommand();

}  // namespace tidemark::cli

#endif  // TIDEMARK_CLI_COMMANDS_COMMANDS_H_
