#ifndef TIDEMARK_CLI_ERROR_H_
#define TIDEMARK_CLI_ERROR_H_

#include <cerrno>
#include <cstring>
#include <stdexcept>
#include <string>

namespace tidemark::cli {

// Ends the command. The message is one line for the user, and names the cause.
class Error : public std::runtime_error {
 public:
  static constexpr int kFailure = 1;
  static constexpr int kUsage = 2;

  explicit Error(const std::string& message, int exit_status = kFailure)
      : std::runtime_error(message), exit_status_(exit_status) {}

  int exit_status() const { return exit_status_; }

 private:
  int exit_status_;
};

inline Error UsageError(const std::string& message) { return Error(message, Error::kUsage); }

inline Error SystemError(const std::string& subject) {
  return Error(subject + ": " + std::strerror(errno));
}

}  // namespace tidemark::cli

#endif  // TIDEMARK_CLI_ERROR_H_
