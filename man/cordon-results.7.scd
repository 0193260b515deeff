cordon-results(7)

# NAME

cordon-results - how cordon verify learns the result of each test

# DESCRIPTION

*cordon verify* reads what a stage's test runner reports. It shows the counts,
and each failure with its first lines. How far the results decide the verdict
depends on whether the runner is known or only recognised.

## Known runners

A runner is known if Cordon detected it, or if the stage is a plain call of it.
A plain call is one command, with no shell syntax but quotes and leading
variables, and with only common options. *npm test* counts if its script is such
a command. Cordon adds what makes the runner report, and then:

- If the runner exits with 0 but reports a failure, the verdict is *fail*. An
  expected failure counts as skipped. A test that the runner itself ran again
  has its last result.
- If it exits with 0 and its report is missing or unfinished, the reason is
  *suite_incomplete*.

If the command gives the runner its own options for reports, such as pytest's
*--junitxml*, Cordon adds nothing, and reads the output instead.

## Recognised runners

Any other command, such as *make test*, runs exactly as it is written. Cordon
looks for the output of the runners below in its first million lines. These
results are shown, but the stage is not failed for them. Most runners print only
counts and the names of failures. Go without *-v* does not even count its
passes.

## No tests

A detected stage in which no test passed or failed is *skipped*. If no detected
stage ran a test, the reason is *nothing_to_run*. The summary of a pass says how
many tests were skipped.

# RUNNERS

Those with a star are also known by a plain call.

[[ *Runner*
:[ *Cordon adds*
:[ *and reads*
|  cargo test \*
:  --no-fail-fast, if detected
:  the output
|  go test \*
:  -json
:  the JSON, which it turns back into text
|  pytest \*
:  --junitxml
:  JUnit XML
|  unittest \*, Django \*
:  -v, --verbosity=2
:  the output
|  node --test \*
:  a script that notices an early exit
:  TAP, or the spec reporter's output
|  Jest \*, Vitest \*
:  options for a JSON file
:  JSON
|  Mocha \*
:  a script that listens to it
:  JSON
|  AVA, tap, busted, bats \*
:  an option or variable for TAP
:  TAP
|  bun test \*, PHPUnit
:  options for a JUnit file
:  JUnit XML
|  Maven
:  nothing
:  the JUnit XML that the stage wrote
|  Gradle
:  --continue
:  the JUnit XML that the stage wrote
|  CTest \*, meson test \*, Automake
:  nothing
:  the output
|  RSpec
:  SPEC_OPTS
:  JSON
|  Minitest
:  -v
:  the output
|  prove \*
:  PERL_TEST_HARNESS_DUMP_TAP
:  each file's TAP
|  Zig
:  --summary all
:  the counts and the failures

# NAMES

A test has the name that its runner gives it, so that it is the same in each run
and each tree. Paths start at the top of the workspace. A doctest's line number
is left out, and addresses and names in _/tmp_ are cut to "...". If several
tests have one name, the later ones end in " #2" and so on.

While a run with a secret withholds its output, there are no messages, and each
name is a stand-in that lasts for that run. With *--keep-output*, both are
redacted.

# LIMITS

Only regular files that the stage itself wrote count as reports, and no symlink
is followed. A stage's reports may have 64 MiB in all; past that they count as
unfinished. After some 200,000 tests, the rest are counted but not named. The
first 500 failures get a message, of up to 10 lines.

# WHAT NO VERIFIER CAN SEE

The code under test runs in the runner's process, with the runner's rights. So
these give a pass, and only a review of the change finds them:

- Code that writes a whole report itself, or prints all that the runner would.
- Code that alters the runner or its assertions in memory, defines its own
  *assert_eq!* or the like, or returns an object that equals everything.
- Code that gives the expected answers only for the tests' inputs, or only while
  a runner is loaded.
- Code that exits with 0 where a test is a whole program, as with CTest, Meson,
  Automake, a shell script, or Cargo's *harness = false*.

These give a pass unless there is a *--base* to compare with:

- A test that is deleted, weakened, deselected, or marked to be skipped.
- Code that skips the test that calls it, as by raising *SkipTest*, while other
  tests pass.

Behind a command whose runner is only recognised, an early exit with 0 or a
discarded status is a pass too. The summary then shows the unfinished report or
the failures. Name the runner in a stage of its own to have them count.

# SEE ALSO

*cordon-verify*(1), *cordon-verify*(7), *cordon-checks*(5)
