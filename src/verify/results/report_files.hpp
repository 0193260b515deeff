#pragma once

#include "verify/results/case_list.hpp"

// Each of these adds the tests of one report to a list. A report that breaks off, or is not of this
// kind, leaves the list incomplete.
namespace cordon::verify {

struct ReportFile {
  std::string_view path;  // in the folder of reports
  std::string_view text;
};
using ReadReport = void (*)(const ReportFile&, Allowance&, CaseList&);

// JUnit XML has no rule for names, so each runner has its own.
void read_pytest_report(const ReportFile& report, Allowance& allowance, CaseList& list);
void read_java_report(const ReportFile& report, Allowance& allowance, CaseList& list);
void read_phpunit_report(const ReportFile& report, Allowance& allowance, CaseList& list);
void read_bun_report(const ReportFile& report, Allowance& allowance, CaseList& list);

// Vitest writes Jest's JSON too, and so does the script that Cordon gives Mocha.
void read_jest_report(const ReportFile& report, Allowance& allowance, CaseList& list);
void read_rspec_report(const ReportFile& report, Allowance& allowance, CaseList& list);
// Perl's harness keeps the TAP of each test file under that file's path.
void read_prove_report(const ReportFile& report, Allowance& allowance, CaseList& list);

}  // namespace cordon::verify
