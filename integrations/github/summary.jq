# A report of `cordon verify` for GitHub. All text in it may come from the code under test.

def plain: tostring | gsub("\u001b\\[[0-9;]*[A-Za-z]"; "") | gsub("[\u0001-\u0008\u000b-\u001f]"; "");
# With no line break left in it, an HTML block is never read as Markdown.
def html: plain | @html | gsub("\n"; "&#10;");
def message: plain | gsub("%"; "%25") | gsub("\n"; "%0A");
def property: message | gsub(":"; "%3A") | gsub(","; "%2C");

def headline: .verdict + (if .reason then " (\(.reason))" else "" end);
def failed: .stages[] | select(.status == "fail" or .status == "not_run");
def output: (.stdout // "") + "\n" + (.stderr // "") | split("\n") | map(select(. != ""));

# The stages' requests for masks, of which the log may have shown only some.
def masks:
  .stages[] | output[] | split("\r")[]
  | capture("^\\s*(::add-mask::|##\\[add-mask\\])(?<value>.+)"; "i") | "::add-mask::\(.value)";

def summary:
  "<h3>cordon verify: \(headline | html)</h3>",
  (.detail // empty | "<p>\(html)</p>"),
  "<table><tr><th>Stage</th><th>Tree</th><th>Status</th><th>Seconds</th></tr>",
  (.stages[] | [.name, .tree, .status, (.usage.wall_ms // 0) / 1000]
    | "<tr>\(map("<td>\(html)</td>") | add)</tr>"),
  "</table>",
  (failed | select(output != [])
    | "<details open><summary>\(.name | html)</summary><pre>\(output[-40:] | join("\n") | html)</pre></details>"),
  "";

def annotations:
  select(.verdict != "pass")
  | "::error title=\("cordon verify: " + headline | property)::\(.detail // .reason | message)",
    # GitHub shows ten errors for a step.
    limit(9; failed | .name as $stage | output[] | plain
      | capture("^(\\./)?(?<file>[A-Za-z0-9_][^\\s:]*\\.[A-Za-z]+):(?<line>[0-9]+)(:[0-9]+)?: (?<text>.+)")
      | select(.text | test("^(warning|note)") | not)
      | "::error file=\(.file | property),line=\(.line),title=\($stage | property)::\(.text | message)");
