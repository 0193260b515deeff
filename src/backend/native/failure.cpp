#include "backend/native/failure.hpp"

#include "base/file.hpp"
#include "base/path.hpp"
#include "host/kernel.hpp"

namespace cordon {
namespace {

constexpr const char* kUncoverProc =
    "start the container with --security-opt systempaths=unconfined (Podman: --security-opt "
    "unmask=ALL)";

Outcome explain_exec(int error, const Plan& plan, const std::string& program) {
  if (error != ENOENT && error != ENOTDIR) {
    return NotStarted{concat("cannot run ", quote(program), ": ", error_text(error)), true};
  }
  std::string reason = concat(quote(program), " was not found in the sandbox");
  const std::string path = normal_path(join_path(plan.chdir, program));
  if (program.find('/') != std::string::npos && path_exists(path)) {
    reason += "; it exists on the host, so grant it, or the interpreter that it names, with --read";
  }
  return NotStarted{reason, false};
}

Outcome explain_rule(const Rule& rule, int error, const std::string& text) {
  if (std::holds_alternative<OwnProcesses>(rule.action) && error == EPERM) {
    return Refused{"the kernel gives no private /proc while parts of this host's /proc are covered",
                   concat(kUncoverProc, kOrLandlock)};
  }
  const bool makes_target =
      std::holds_alternative<Show>(rule.action) || std::holds_alternative<Private>(rule.action);
  if (makes_target && (error == EROFS || error == ELOOP || error == ENOTDIR)) {
    return Refused{concat("cannot mount at ", quote(rule.target), ": ",
                          error == ELOOP ? "it leads through a symlink" : error_text(error)),
                   "choose a real path that exists, or one in a private or writable folder"};
  }
  if (std::holds_alternative<ShowPublic>(rule.action)) {
    return Refused{
        concat("root's own files in ", quote(rule.target), " cannot be kept out: ", text),
        "run cordon as an ordinary user"};
  }
  return BackendFailed{concat(describe(rule), ": ", text)};
}

}  // namespace

Outcome namespace_failure(int error, const std::string& text, const Caller& caller) {
  if (error != EPERM && error != EACCES && error != ENOSPC && error != EINVAL && error != ENOSYS) {
    return BackendFailed{text};
  }
  if (caller.is_root && error == EPERM && !holds_sys_admin()) {
    return Refused{
        "root without CAP_SYS_ADMIN cannot build a sandbox that keeps root's power out",
        concat("run cordon as an ordinary user, start the container with --cap-add SYS_ADMIN, "
               "or start the outer cordon with --nested",
               kOrLandlock)};
  }
  return outcome_of(user_namespace_refusal(error));
}

Outcome explain_failure(const InitReport& report, const Plan& plan, const Job& job,
                        const Strings& command) {
  if (report.kind == InitReport::kNotStarted) return explain_exec(report.code, plan, command.at(0));
  const std::string text = report.text.data();
  switch (report.stage) {
    case InitReport::kNamespaces:
      return namespace_failure(report.code, text, job.facts.caller);
    case InitReport::kRule:
      return explain_rule(plan.rules.at(report.rule), report.code, text);
    case InitReport::kChdir:
      return Refused{text, "start in, or --chdir to, a folder that the sandbox shows"};
    case InitReport::kRlimit:
      return Refused{text, "ask for no more than your own hard limit (ulimit -Ha)"};
    case InitReport::kIdMap:
    case InitReport::kOther:
      break;
  }
  return BackendFailed{text};
}

}  // namespace cordon
