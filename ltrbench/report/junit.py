"""A gate's result as JUnit XML: one test case per check."""

from xml.etree import ElementTree

from ltrbench.report.documents import printable
from ltrbench.results import GateResult
from ltrbench.stats.gate import explain, explain_floor


def to_junit(result: GateResult) -> str:
    cases = [(f"{c.candidate} {c.metric}", c.verdict, explain(c)) for c in result.comparisons]
    cases += [
        (
            f"{c.candidate} {c.metric} {c.where}",
            c.verdict if c.verdict in ("pass", "regression") else "skipped",
            explain(c),
        )
        for c in result.slices
    ]
    cases += [
        (f"{f.model} {f.metric} floor", "pass" if f.holds else "regression", explain_floor(f))
        for f in result.floors
    ]
    suite = ElementTree.Element("testsuite", name="ltrbench gate")
    for name, verdict, message in cases or [("gate", result.verdict, result.message)]:
        case = ElementTree.SubElement(
            suite, "testcase", classname="ltrbench.gate", name=printable(name)
        )
        if verdict == "skipped":
            detail = ElementTree.SubElement(case, "skipped")
        elif result.lets_through(verdict):
            detail = ElementTree.SubElement(
                case, "skipped" if verdict == "inconclusive" else "system-out"
            )
        else:
            tag = "failure" if verdict in ("regression", "inconclusive") else "error"
            detail = ElementTree.SubElement(case, tag, type=verdict, message=printable(message))
        detail.text = printable(message)
    counts = {
        "tests": "testcase",
        "failures": "*/failure",
        "errors": "*/error",
        "skipped": "*/skipped",
    }
    suite.attrib |= {name: str(len(suite.findall(path))) for name, path in counts.items()}
    root = ElementTree.Element("testsuites", suite.attrib)
    root.append(suite)
    ElementTree.indent(root)
    return ElementTree.tostring(root, "utf-8", xml_declaration=True).decode() + "\n"
