#include "verify/results/runners.hpp"

namespace cordon::verify {
namespace {

// Node counts a test file that exits with 0 as a test that passed. This script runs first in each
// such file, and leaves a mark if it exits before its end. A script that is a test all by itself,
// without node:test, may exit when it likes.
constexpr std::string_view kNodeScript = R"js(
if (process.env.NODE_TEST_CONTEXT && require('worker_threads').isMainThread) {
  const {writeFileSync} = require('fs');
  process.env.NODE_OPTIONS = (process.env.NODE_OPTIONS || '').replace(/ ?--require="[^"]*cordon\.cjs"/, '');
  if (!process.env.NODE_OPTIONS) delete process.env.NODE_OPTIONS;
  const exit = process.exit;
  let hasEnded = false;
  process.once('beforeExit', () => { hasEnded = true; });
  process.exit = function (...status) {
    const caller = String(new Error().stack).split('\n')[2] || '';
    const usesRunner = process.moduleLoadList.includes('NativeModule test');
    const isOwn = !usesRunner && decodeURI(caller).includes(process.argv[1]);
    if (!hasEnded && !isOwn && !caller.includes('node:internal/test_runner')) {
      writeFileSync(__dirname + '/left-early', '');
    }
    return exit.apply(process, status);
  };
}
)js";

// Mocha takes one reporter, and people are to read the project's. So this script listens beside it.
constexpr std::string_view kMochaScript = R"js(
const {writeFileSync} = require('fs');
const found = Object.values(require.cache).map(module => module.exports).find(
    exported => typeof exported === 'function' && exported.name === 'Runner' && exported.constants);
const Runner = found || require(require.resolve('mocha', {paths: [process.argv[1], '.']})).Runner;
const statuses = {pass: 'passed', fail: 'failed', pending: 'pending'};
const files = new Map();
const emit = Runner.prototype.emit;
let outermost;
if (!process.env.MOCHA_WORKER_ID) Runner.prototype.emit = function (event, test, error) {
  outermost = outermost || this;
  if (this === outermost && statuses[event]) {
    const name = test.file || (test.parent && test.parent.file) || '';
    if (!files.has(name)) files.set(name, {name, assertionResults: []});
    files.get(name).assertionResults.push({
      title: test.titlePath().join(' > '),
      status: statuses[event],
      failureMessages: error ? [String(error.message || error)] : [],
    });
  }
  if (this === outermost && event === 'end') {
    writeFileSync(__dirname + '/reports/mocha.json', JSON.stringify({testResults: [...files.values()]}));
  }
  return emit.apply(this, arguments);
};
)js";

constexpr Runner kRunners[] = {
    {.name = "cargo",
     .arguments = "--no-fail-fast",
     .own_options = "--no-fail-fast",
     .read_output = libtest_reader,
     .may_be_silent = true,  // with harness = false
     .calls = "cargo test",
     .plain_options = "--workspace --all --all-features --all-targets --features -F --lib --bins "
                      "--tests --test --doc --no-default-features --release --offline --locked "
                      "--frozen -p --package --exclude -q --quiet -v --verbose -j --jobs "
                      "--manifest-path --no-fail-fast"},
    {.name = "go",
     .arguments = "-json",
     .own_options = "-json -args",
     .read_output = go_text_reader,
     .calls = "go test",
     .plain_options = "-v -race -count -run -skip -short -tags -timeout -cover -coverprofile "
                      "-covermode -coverpkg -p -parallel -shuffle -failfast -mod -vet -buildvcs"},
    {.name = "pytest",
     .arguments = "--junitxml=@/reports/pytest.xml -o junit_family=xunit1",
     .own_options = "--junitxml --junit-xml no:junitxml --junit-prefix",
     .settings_files = "pytest.ini .pytest.ini pytest.toml pyproject.toml setup.cfg tox.ini",
     .read_report = read_pytest_report,
     .needs_junit = true,
     .read_output = pytest_reader,
     .calls = "pytest,pytest-3,py.test,python -m pytest",
     .plain_options = "-q -qq -v -vv -x -s -k -m -n -p -W -l -ra -rA -rs -rf --quiet --verbose "
                      "--tb --maxfail --exitfirst --strict-markers --doctest-modules --ignore "
                      "--deselect --durations --cov --cov-report --color --no-header --timeout"},
    {.name = "unittest",
     .arguments = "-v",
     .read_output = unittest_reader,
     .calls = "python -m unittest",
     .plain_options = "-v --verbose -b --buffer -f --failfast -k -s -p -t"},
    {.name = "django",
     .arguments = "--verbosity=2",
     .read_output = unittest_reader,
     .calls = "python manage.py test",
     .plain_options = "--noinput --no-input --settings --parallel --failfast --keepdb"},
    {.name = "node",
     .variable = "NODE_OPTIONS",
     .value = "--require=\"@/cordon.cjs\"",
     .script = kNodeScript,
     .read_output = tap_reader,
     .may_be_silent = true,  // with a reporter of its own
     .calls = "node --test",
     .plain_options = "--test-reporter --test-concurrency --test-name-pattern --test-timeout"},
    {.name = "jest",
     .arguments = "--json --outputFile=@/reports/jest.json",
     .own_options = "--json --outputFile",
     .read_report = read_jest_report,
     .read_output = jest_reader,
     .calls = "jest",
     .plain_options = "--ci --coverage -i --runInBand --verbose --silent -t --maxWorkers -c "
                      "--config --passWithNoTests --forceExit"},
    {.name = "vitest",
     .arguments = "--reporter=default --reporter=json --outputFile.json=@/reports/vitest.json",
     .own_options = "--reporter --outputFile",
     .settings_files = "vitest.config.ts vitest.config.js vitest.config.mts vitest.config.mjs "
                       "vite.config.ts vite.config.js vite.config.mts vite.config.mjs",
     .read_report = read_jest_report,
     .read_output = vitest_reader,
     .calls = "vitest",
     .plain_options = "--run --coverage --silent -t --passWithNoTests"},
    {.name = "mocha",
     .arguments = "--require @/cordon.cjs",
     .script = kMochaScript,
     .read_report = read_jest_report,
     .read_output = mocha_reader,
     .calls = "mocha",
     .plain_options = "--recursive -R --reporter -r --require -t --timeout --exit -b --bail -g "
                      "--grep --check-leaks -p --parallel --retries"},
    {.name = "ava",
     .arguments = "--tap",
     .own_options = "--tap -t --verbose -v",
     .read_output = tap_reader},
    {.name = "tap",
     .variable = "TAP",
     .value = "1",
     .own_options = "-R --reporter",
     .read_output = tap_reader},
    {.name = "bun",
     .arguments = "--reporter=junit --reporter-outfile=@/reports/bun.xml",
     .own_options = "--reporter --reporter-outfile",
     .settings_files = "bunfig.toml",
     .read_report = read_bun_report,
     .needs_junit = true,
     .calls = "bun test",
     .plain_options = "--coverage --timeout -t"},
    {.name = "maven",
     .read_report = read_java_report,
     .reports_in_tree = true,
     .needs_junit = true,
     .read_output = surefire_reader},
    {.name = "gradle",
     .arguments = "--continue",
     .own_options = "--continue",
     .read_report = read_java_report,
     .reports_in_tree = true,
     .needs_junit = true},
    {.name = "ctest",
     .read_output = ctest_reader,
     .calls = "ctest",
     .plain_options = "--test-dir --output-on-failure -j --parallel -C -R -E -L -LE --timeout"},
    {.name = "meson",
     .read_output = meson_reader,
     .calls = "meson test",
     .plain_options = "-C --print-errorlogs --suite --no-suite --no-rebuild -t"},
    {.name = "automake", .read_output = automake_reader, .may_be_silent = true},  // check-local
    {.name = "rspec",
     .variable = "SPEC_OPTS",
     .value = "--format progress --format json --out @/reports/rspec.json",
     .read_report = read_rspec_report,
     .read_output = rspec_reader},
    {.name = "minitest",
     .arguments = "-v",
     .variable = "TESTOPTS",
     .value = "-v",
     .read_output = minitest_reader},
    {.name = "phpunit",
     .arguments = "--log-junit @/reports/phpunit.xml",
     .own_options = "--log-junit",
     .read_report = read_phpunit_report,
     .needs_junit = true,
     .read_output = phpunit_reader},
    {.name = "prove",
     .variable = "PERL_TEST_HARNESS_DUMP_TAP",
     .value = "@/reports",
     .own_options = "-a --archive",
     .read_report = read_prove_report,
     .read_output = prove_reader,
     .calls = "prove",
     .plain_options = "-l -b -r -v -lr -lv -lrv -j -I -Ilib"},
    {.name = "bats",
     .read_output = tap_reader,
     .calls = "bats",
     .plain_options = "-r --recursive -t --tap"},
    {.name = "busted",
     .arguments = "--output=TAP",
     .own_options = "-o --output",
     .read_output = tap_reader},
    {.name = "zig",
     .arguments = "--summary all",
     .own_options = "--summary",
     .read_output = zig_reader,
     .may_be_silent = true},
};

}  // namespace

std::span<const Runner> all_runners() { return kRunners; }

const Runner* find_runner(std::string_view name) {
  const auto* found = std::ranges::find(kRunners, name, &Runner::name);
  return found == std::end(kRunners) ? nullptr : found;
}

}  // namespace cordon::verify
