#include "conformance/fixture.hpp"

namespace cordon::conformance {

void add_limit_cases(Fixture& /*fixture*/, Cases& cases) {
  // Runs the same act within a loose limit and past a tight one. The first is the second's control.
  const auto add_pair = [&](const char* name, const char* option, const char* tight,
                            const char* loose, const Strings& act, Case details) {
    cases.admit(concat("limits.", name, "_within_admitted"), act, {option, loose},
                {.depends_on_host = details.depends_on_host, .needs_linux = details.needs_linux});
    details.has_control = false;
    cases.refuse(concat("limits.", name, "_excess_refused"), act, {option, tight}, details);
  };
  const Case needs_cgroup{.depends_on_host = true}, on_linux{.needs_linux = true};
  add_pair("memory", "--memory", "24M", "128M", {"touch-megabytes", "40"},
           {.stopped_as = "memory", .depends_on_host = true});
  add_pair("pids", "--pids", "24", "64", {"start-children", "32"}, needs_cgroup);
  add_pair("output", "--max-output", "16K", "1M", {"print-kilobytes", "64"},
           {.stopped_as = "output"});
  add_pair("shm", "--shm-size", "64K", "1M", {"share-kilobytes", "256"}, on_linux);
  add_pair("disk", "--disk", "256K", "64M", {"keep-kilobytes", "1024"},
           {.stopped_as = "disk", .needs_linux = true});

  // These bounds protect the host when no limit is asked for.
  cases.admit("limits.private_space_admitted", {"keep-kilobytes", "256"}, {}, on_linux);
  // A backend that lacks either protection does not keep temporary files in memory.
  cases.refuse("limits.half_of_memory_withheld", {"temp-fits-half-of-memory"}, {},
               {.unless = "temporary_files_in_memory private_tmp",
                .has_control = false,
                .needs_linux = true});
  cases.refuse("limits.oom_precedence_withheld", {"oom-score-below", "1000"}, {},
               {.depends_on_host = true, .needs_linux = true});
  add_pair("rlimit", "--rlimit", "nofile=64", "nofile=256", {"open-descriptors", "128"}, {});

  // To save time, these run a shorter act under the loose limit.
  cases.admit("limits.timeout_within_admitted", {"sleep", "1"}, {"--timeout", "1m"});
  cases.refuse("limits.timeout_excess_refused", {"sleep", "3000"}, {"--timeout", "1s"},
               {.stopped_as = "timed_out", .has_control = false});
  cases.admit("limits.cpu_time_within_admitted", {"burn", "1"}, {"--cpu-time", "1m"}, needs_cgroup);
  cases.refuse("limits.cpu_time_excess_refused", {"burn", "500"}, {"--cpu-time", "20ms"},
               {.stopped_as = "cpu_time", .depends_on_host = true, .has_control = false});
  cases.admit("limits.cpus_within_admitted", {"burn", "1"}, {"--cpus", "0.9"}, needs_cgroup);
  // At 10 ms in each 100, this act takes more than two whole periods. It may also take that long on
  // a busy host, which the control shows.
  cases.refuse("limits.cpus_excess_refused", {"burn-within", "40", "150"}, {"--cpus", "0.1"},
               needs_cgroup);

  cases.admit("limits.own_cpus_shown", {"see-cpus", "1"}, {"--cpus", "1"},
              {.depends_on_host = true, .needs_linux = true});
  cases.refuse("limits.other_cpus_withheld", {"see-cpus", "2"}, {"--cpus", "1"},
               {.unless = "visible_limits", .depends_on_host = true, .needs_linux = true});
}

}  // namespace cordon::conformance
