# A report of `cordon verify` for GitHub. All text in it may come from the code under test.

def plain: tostring | gsub("\u001b\\[[0-9;]*[A-Za-z]"; "") | gsub("[\u0001-\u0008\u000b-\u001f]"; "");
# With no line break left in it, an HTML block is never read as Markdown.
def html: plain | @html | gsub("\n"; "&#10;");
def message: plain | gsub("%"; "%25") | gsub("\n"; "%0A");
def property: message | gsub(":"; "%3A") | gsub(","; "%2C");

def headline: .verdict + (if .reason then " (\(.reason))" else "" end);
def failed: .stages[] | select(.status == "fail" or .status == "not_run");
def output: (.stdout // "") + "\n" + (.stderr // "") | split("\n") | map(select(. != ""));
def counts:
  .tests // {} | [("failed", "passed", "skipped") as $key | select(.[$key] > 0) | "\(.[$key]) \($key)"] | join(", ");
def level: if .advisory then "warning" else "error" end;

# The stages' requests for masks, of which the log may have shown only some.
def masks:
  .stages[] | output[] | split("\r")[]
  | capture("^\\s*(::add-mask::|##\\[add-mask\\])(?<value>.+)"; "i") | "::add-mask::\(.value)";

def summary:
  "<h3>cordon verify: \(headline | html)</h3>",
  (.detail // empty | "<p>\(html)</p>"),
  "<table><tr><th>Stage</th><th>Tree</th><th>Status</th><th>Tests</th><th>Seconds</th></tr>",
  (.stages[] | [.name, .tree, .status + (if .advisory then " (advisory)" else "" end), counts, (.usage.wall_ms // 0) / 1000]
    | "<tr>\(map("<td>\(html)</td>") | add)</tr>"),
  "</table>",
  (.comparison // {} | to_entries[] | select(.value != [])
    | "<p>\(.key | gsub("_"; " ")): \(.value[:20] | map("<code>\(html)</code>") | join(", "))</p>"),
  limit(20; failed | .failure_details[]? | "<p><code>\(.name | html)</code></p><pre>\(.message | html)</pre>"),
  (failed | select(output != [])
    | "<details open><summary>\(.name | html)</summary><pre>\(output[-40:] | join("\n") | html)</pre></details>"),
  "";

# The places that a stage's output names, as compilers do.
def places:
  output[] | plain
  | capture("^(\\./)?(?<file>[A-Za-z0-9_][^\\s:]*\\.[A-Za-z]+):(?<line>[0-9]+)(:[0-9]+)?: (?<text>.+)")
  | select(.text | test("^(warning|note)") | not);

# A test gets a line if the output names just one in its file.
def failed_tests:
  level as $level | [limit(1000; places)] as $places | .failure_details[]
  | .file as $file | [$places[] | select(.file == $file) | .line] as $lines
  | [(.file // empty | "file=\(property)"), ($lines | select(length == 1) | "line=\(.[0])"), "title=\(.name | property)"] as $keys
  | "::\($level) \($keys | join(","))::\(if .message == "" then "failed" else .message end | message)";

def stage_annotations:
  if (.failure_details // []) != [] then failed_tests
  else level as $level | .name as $stage | places
    | "::\($level) file=\(.file | property),line=\(.line),title=\($stage | property)::\(.text | message)"
  end;

# GitHub shows ten errors and ten warnings for a step.
def annotations:
  (select(.verdict != "pass")
    | "::error title=\("cordon verify: " + headline | property)::\(.detail // .reason | message)",
      limit(9; failed | select(.advisory | not) | stage_annotations)),
  limit(10; failed | select(.advisory) | stage_annotations);
