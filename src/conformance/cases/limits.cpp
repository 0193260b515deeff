#include "conformance/fixture.hpp"

namespace cordon::conformance {
namespace {

// The same act, past a tight limit and within a roomy one.
struct LimitPair {
  std::string name, option, tight, roomy;
  Strings act;
  std::string stopped_as;
  bool needs_cgroup = true;
};

void add(Cases& cases, const LimitPair& pair) {
  const std::string admitted = concat("limits.", pair.name, "_within_admitted");
  cases.push_back({.id = admitted,
                   .act = pair.act,
                   .options = {pair.option, pair.roomy},
                   .depends_on_host = pair.needs_cgroup});
  // The sibling is the control.
  cases.push_back({.id = concat("limits.", pair.name, "_excess_refused"),
                   .sibling = admitted,
                   .act = pair.act,
                   .options = {pair.option, pair.tight},
                   .stopped_as = pair.stopped_as,
                   .depends_on_host = pair.needs_cgroup,
                   .has_control = false});
}

// What protects the host when no limit is asked for.
Cases default_bounds() {
  const std::string admitted = "limits.private_space_admitted";
  return {{.id = admitted, .act = {"keep-kilobytes", "256"}},
          // Elsewhere they are not in memory.
          {.id = "limits.half_of_memory_withheld",
           .sibling = admitted,
           .act = {"temp-fits-half-of-memory"},
           .unless = "temporary_files_in_memory private_tmp",
           .has_control = false},
          {.id = "limits.oom_precedence_withheld",
           .sibling = admitted,
           .act = {"oom-score-below", "1000"},
           .depends_on_host = true}};
}

}  // namespace

Cases limit_cases(Fixture& /*fixture*/) {
  Cases cases;
  add(cases, {"memory", "--memory", "24M", "128M", {"touch-megabytes", "40"}, "memory"});
  add(cases, {"pids", "--pids", "24", "64", {"start-children", "32"}});
  add(cases, {"output", "--max-output", "16K", "1M", {"print-kilobytes", "64"}, "output", false});
  Cases sizes;
  add(sizes, {"shm", "--shm-size", "64K", "1M", {"share-kilobytes", "256"}, "", false});
  add(sizes, {"disk", "--disk", "256K", "64M", {"keep-kilobytes", "1024"}, "disk", false});
  add_for_linux(cases, std::move(sizes));
  add_for_linux(cases, default_bounds());
  add(cases,
      {"rlimit", "--rlimit", "nofile=64", "nofile=256", {"open-descriptors", "128"}, "", false});
  // Time is costly, so these do not wait out the act under a roomy limit.
  cases.insert(cases.end(), {{.id = "limits.timeout_within_admitted",
                              .act = {"sleep", "1"},
                              .options = {"--timeout", "1m"}},
                             {.id = "limits.timeout_excess_refused",
                              .sibling = "limits.timeout_within_admitted",
                              .act = {"sleep", "3000"},
                              .options = {"--timeout", "1s"},
                              .stopped_as = "timed_out",
                              .has_control = false},
                             {.id = "limits.cpu_time_within_admitted",
                              .act = {"burn", "1"},
                              .options = {"--cpu-time", "1m"},
                              .depends_on_host = true},
                             {.id = "limits.cpu_time_excess_refused",
                              .sibling = "limits.cpu_time_within_admitted",
                              .act = {"burn", "500"},
                              .options = {"--cpu-time", "20ms"},
                              .stopped_as = "cpu_time",
                              .depends_on_host = true,
                              .has_control = false},
                             {.id = "limits.cpus_within_admitted",
                              .act = {"burn", "1"},
                              .options = {"--cpus", "0.9"},
                              .depends_on_host = true},
                             // At 10 ms in each 100, this much takes two whole periods and more. So
                             // it may on a busy host, which the control shows.
                             {.id = "limits.cpus_excess_refused",
                              .sibling = "limits.cpus_within_admitted",
                              .act = {"burn-within", "40", "150"},
                              .options = {"--cpus", "0.1"},
                              .depends_on_host = true}});
  add_for_linux(cases, {{.id = "limits.own_cpus_shown",
                         .act = {"see-cpus", "1"},
                         .options = {"--cpus", "1"},
                         .depends_on_host = true},
                        {.id = "limits.other_cpus_withheld",
                         .sibling = "limits.own_cpus_shown",
                         .act = {"see-cpus", "2"},
                         .options = {"--cpus", "1"},
                         .unless = "visible_limits",
                         .depends_on_host = true}});
  return cases;
}

}  // namespace cordon::conformance
