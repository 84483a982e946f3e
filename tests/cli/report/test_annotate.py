# SPDX-License-Identifier: GPL-2.0-only
"""blip annotate: code, lines and causes, judged by binutils, on captures with known addresses."""

import collections
import functools
import random
import re
import shutil
import subprocess

import pytest

from harness import PROGRAMS, compile_program, require
from harness.forge import BASE, JIT_BASE, KERNEL_BASE, MS, Forge
from harness.programs import line_of

SOURCES = PROGRAMS / "annotate"
DIVISION = line_of(SOURCES / "mix.h", "/* the division")
Instruction = collections.namedtuple("Instruction", "addr text")
every_arch = pytest.mark.parametrize("arch", ["x86_64", "aarch64"])


def tool(arch, name, *args):
    return subprocess.run([require(f"{arch}-linux-gnu-{name}"), *map(str, args)], text=True,
                          capture_output=True, check=True).stdout


def build(arch="x86_64", flags="", source="annotate/causes"):
    return compile_program(source, cc=f"{arch}-linux-gnu-gcc", flags=flags)


@functools.cache
def objdump(arch, program):
    """The instructions of each symbol."""
    code = collections.defaultdict(list)
    for line in tool(arch, "objdump", "-d", "--no-show-raw-insn", program).splitlines():
        if found := re.fullmatch(r"\w+ <(.*)>:", line):
            name = found[1]
        elif found := re.fullmatch(r" *(\w+):\t(.*)", line):
            code[name].append(Instruction(int(found[1], 16), " ".join(found[2].split())))
    return code


def find(code, pattern):
    return next(i for i, instruction in enumerate(code) if re.search(pattern, instruction.text))


def capture(host, program, counts, events=None, **fields):
    forge = (Forge(events) if events else Forge()).map(program)
    for addr, count in counts.items():
        forge.samples(count, ip=BASE + addr, mode=0, **fields)
    forge.write(host.dir / "capture.blip")


def annotate(host, *args):
    result = host.json("annotate", *args)
    result["at"] = {int(row["address"], 16): row
                    for piece in result["code"] for row in piece["instructions"]}
    result["lines"] = {(source["function"], row["line"]): row
                       for source in result["sources"] for row in source["lines"]}
    return result


@every_arch
@pytest.mark.parametrize("flags", ["", "-O0"])
def test_every_instruction_has_its_samples_line_and_target(host, arch, flags):
    program = build(arch, flags)
    code = objdump(arch, program)["main"]
    while re.match("nop|cs nop|xchg", code[-1].text):
        code = code[:-1]
    counts = {instruction.addr: count for count, instruction in enumerate(code, 1)}
    capture(host, program, counts)
    result = annotate(host, "--function", "main")
    assert {addr: row["samples"] for addr, row in result["at"].items()} == counts

    answers = tool(arch, "addr2line", "-e", program, *map(hex, counts)).splitlines()
    by_line = collections.Counter()
    for answer, count in zip(answers, counts.values()):
        by_line[re.match(r".*?:\d+", answer)[0]] += count
    assert by_line == +collections.Counter({f"{source['file']}:{row['line']}": row["samples"]
                                            for source in result["sources"]
                                            for row in source["lines"]})

    blocks = {int(block["address"], 16): block for block in result["code"][0]["blocks"]}
    jumps = 0
    for instruction, following in zip(code, code[1:]):
        if found := re.search(r"^(j|b|call|cb|tb).* (\w+) <(.*)>", instruction.text):
            assert result["at"][instruction.addr]["target"] == found[3]
            if found[3].startswith("main+"):
                jumps += 1
                assert {int(found[2], 16), following.addr} <= set(blocks)
    assert jumps > 2 and len(blocks) <= 3 * jumps + 2
    for block in blocks.values():
        assert block["samples"] == sum(row["samples"] for row in result["at"].values()
                                       if row["block"] == block["block"])


@pytest.fixture
def divided(host, request):
    """100 samples just after the division, which is inlined."""
    arch = getattr(request, "param", "x86_64")
    program = build(arch)
    code = objdump(arch, program)["divide"]
    at = find(code, r"^u?div")
    capture(host, program, {code[at + 1].addr: 100})
    return program, code, at


@pytest.mark.parametrize("divided", ["x86_64", "aarch64"], indirect=True)
def test_inexact_samples_point_to_their_cause(host, divided):
    _, code, at = divided
    result = annotate(host, "-f", "divide")
    assert result["at"][code[at + 1].addr]["likely_cause"] == {"address": hex(code[at].addr),
                                                               "reason": "slow"}
    assert result["lines"]["mix", DIVISION]["cause_samples"] == 100
    text = host.blip("annotate", "-f", "divide").stdout
    assert "Exact       no:" in text
    assert re.search(rf"likely cause: 'u?div.* at {code[at].addr:x} \(mix.h:\d+\), a slow", text)
    assert re.search(rf"100.00% +{code[at].addr:x}  u?div", text)


def test_exact_samples_stay_where_they_are(host, divided):
    program, code, at = divided
    capture(host, program, {code[at + 1].addr: 100}, exact=True)
    row = annotate(host)["at"][code[at + 1].addr]
    assert (row["cause_samples"], row["exact_samples"], row["likely_cause"]) == (100, 100, None)
    text = host.blip("annotate").stdout
    assert "Exact       yes" in text and "Cause" not in text and "likely" not in text


@every_arch
def test_a_counter_skids_further_and_a_loop_is_entered_from_its_end(host, arch):
    program = build(arch)
    code = objdump(arch, program)["chase"]
    load = find(code, r"\(%rdi,|^ldr")
    back = load + find(code[load:], r"^(jne|b\.ne)")
    head = int(re.search(r"(\w+) <", code[back].text)[1], 16)
    for events, culprits in [(None, [code[back - 1], code[back]]),
                             ([("cache-misses", 0)], [code[load], code[load]])]:
        capture(host, program, {code[back].addr: 50, head: 10}, events)
        at = annotate(host)["at"]
        assert [at[addr]["likely_cause"]["address"] for addr in (code[back].addr, head)] == [
            hex(culprit.addr) for culprit in culprits]


@every_arch
def test_a_timer_sample_after_a_load_points_to_it(host, arch):
    program = build(arch)
    code = objdump(arch, program)["chase"]
    load = find(code, r"\(%rdi,|^ldr")
    capture(host, program, {code[load + 1].addr: 50})
    assert annotate(host)["at"][code[load].addr]["cause_samples"] == 50


@pytest.mark.parametrize("arch, flags, prologue, epilogue", [
    ("x86_64", "-fcf-protection", r"endbr64|push|sub .*,%rsp", r"pop|add .*,%rsp|ret"),
    ("x86_64", "-O0", r"push|mov %rsp,%rbp|sub .*,%rsp|mov %r(di|si|dx),-0x[123]8\(|mov %rsi,",
     r"leave|ret"),
    ("aarch64", "-mbranch-protection=standard", r"paciasp|st[pr] .*\[sp|mov x29, sp",
     r"autiasp|ld[pr] .*\[sp|ret"),
])
def test_prologue_and_epilogue_are_labelled(host, arch, flags, prologue, epilogue):
    program = build(arch, flags)
    code = objdump(arch, program)["framed"]
    code = code[:find(code, "^ret") + 1]
    capture(host, program, {instruction.addr: 1 for instruction in code}, exact=True)
    result = annotate(host)
    roles = ["prologue" if re.match(prologue, it.text) else
             "epilogue" if re.match(epilogue, it.text) else "body" for it in code]
    assert [row["part"] for row in result["at"].values()] == roles
    assert result["prologue_samples"] == roles.count("prologue") > 2
    assert result["epilogue_samples"] == roles.count("epilogue") > 1


def test_a_hot_opening_brace_is_explained(host):
    code = objdump("x86_64", build())["framed"]
    capture(host, build(), {code[0].addr: 60, code[1].addr: 20, code[find(code, "^ret")].addr: 20})
    entry = annotate(host)["at"][code[0].addr]
    assert entry["likely_cause"] == {"reason": "caller", "address": None}
    text = host.blip("annotate").stdout
    assert "Prologue    80.00% is the cost of being called" in text
    assert re.search(r"80.00%.* prologue +\d+  { /\* the opening brace", text)
    assert re.search(r"20.00%.* epilogue +\d+  } /\* the closing brace", text)


def test_inlined_code_is_under_its_own_lines(host, divided):
    program, code, at = divided
    capture(host, program, {code[at].addr: 70, code[0].addr: 30})
    call = line_of(SOURCES / "causes.c", "the inlined call")
    result = annotate(host, "-f", "divide")
    assert result["samples"] == 100
    line = result["lines"]["divide", call]
    assert (line["samples"], line["inlined_samples"]) == (0, 70)
    assert result["lines"]["mix", DIVISION]["samples"] == 70
    assert result["sources"][1]["inlined_at"]["line"] == call
    assert annotate(host, "--no-inline")["lines"]["divide", call]["samples"] == 70

    only = annotate(host)
    assert (only["function"], only["inlined"], only["samples"]) == ("mix", True, 70)
    assert [(piece["name"], piece["inlined"]) for piece in only["code"]] == [("divide", True)]
    assert code[at].addr in only["at"] and code[0].addr not in only["at"]


@pytest.mark.parametrize("strip, function", [("--strip-debug", "divide"),
                                             ("--strip-all", "bare+0x")])
def test_without_debug_information_or_symbols(host, divided, strip, function):
    program, code, at = divided
    tool("x86_64", "strip", strip, program, "-o", host.dir / "bare")
    capture(host, host.dir / "bare", {code[at + 1].addr: 100, code[0].addr: 5})
    result = annotate(host)
    assert result["function"].startswith(function) and result["sources"] == []
    assert (min(result["at"]), result["samples"]) == (code[0].addr, 105)
    assert result["at"][code[at].addr]["cause_samples"] == 100
    text = host.blip("annotate", "--show", "source").stdout
    assert "build with -g" in text and "divq" in text


def test_an_ambiguous_name_gives_the_hottest_and_names_the_rest(host, divided):
    program, code, _ = divided
    other = build(flags="-O1")
    forge = Forge().map(shutil.copy(program, host.dir / "one"))
    forge.map(shutil.copy(other, host.dir / "two"), 2 * BASE)
    forge.samples(10, ip=BASE + code[0].addr, mode=0)
    forge.samples(30, ip=2 * BASE + objdump("x86_64", other)["divide"][0].addr, mode=0)
    forge.write(host.dir / "capture.blip")
    assert annotate(host, "-f", "divide")["module"] == "two"
    assert "'one:divide' (10 samples)" in host.blip("annotate", "-f", "divide").stdout
    assert annotate(host, "-f", "one:divide")["samples"] == 10


def test_calls_through_the_got_and_intel_syntax(host):
    program = build(flags="-fno-plt")
    capture(host, program, {objdump("x86_64", program)["main"][0].addr: 1})
    rows = annotate(host, "--syntax", "intel")["at"].values()
    assert next(row["text"] for row in rows if row["target"] == "malloc").split()[:4] == [
        "call", "qword", "ptr", "[rip"]


def test_instructions_that_capstone_lacks_keep_the_rest_in_step(host):
    program = build(source="annotate/vectors.S", flags="-nostdlib -shared")
    code = objdump("x86_64", program)["vectors"]
    capture(host, program, {code[0].addr: 1})
    assert list(annotate(host)["at"]) == [instruction.addr for instruction in code]


def test_min_share_folds_what_is_light(host, divided):
    whole = host.blip("annotate", "-f", "divide").stdout
    folded = host.blip("annotate", "-f", "divide", "--min-share", 1).stdout
    assert "retq" in whole and "left out" not in whole
    assert "retq" not in folded and "instructions left out" in folded and "divq" in folded


def test_kernel_code_has_offsets_or_with_its_image_everything(host):
    image = build(flags="-DKERNEL_BANNER")
    code = objdump("x86_64", image)["divide"]
    at = find(code, "^div")
    for name, slide in ("capture.blip", KERNEL_BASE), ("moved", KERNEL_BASE + 16):
        forge = Forge().fact("kernel_symbol", addr=slide + code[0].addr, size=64, name="divide")
        forge.samples(40, ip=slide + code[at + 1].addr).write(host.dir / name)
    text = host.blip("annotate").stdout
    assert f"100.00%   +{code[at + 1].addr - code[0].addr:#x}" in text and "--vmlinux" in text
    result = annotate(host, "--vmlinux", image)
    assert result["lines"]["mix", DIVISION]["cause_samples"] == 40
    assert "another build" in annotate(host, "moved", "--vmlinux", image)["notes"][0]
    assert "not the image of the recorded kernel" in host.blip("annotate", "--vmlinux", build(),
                                                               status=1).stderr


def test_jit_code_that_was_not_kept_is_refused_by_name_and_passed_over_otherwise(host, divided):
    program, code, _ = divided
    forge = Forge().map(program).jit("hot")
    forge.samples(90, ip=JIT_BASE, mode=0).samples(10, ip=BASE + code[0].addr, mode=0)
    forge.write(host.dir / "capture.blip")
    assert "only the name of hot" in host.blip("annotate", "-f", "hot", status=1).stderr
    result = annotate(host)
    assert (result["function"], result["notes"]) == ("divide", [
        "hot is hotter, but has no code to show"])


@pytest.mark.parametrize("args, status, words", [
    ("-f devide", 1, "did you mean 'divide'"),
    ("divide", 1, "write --function divide"),
    ("--thread nobody", 1, "no samples pass the filters"),
    ("--format csv", 2, "text, json"),
    ("--format json --show source", 2, "always has everything"),
    ("--source-map /old", 2, "OLD=NEW"),
    ("--source-map /old=absent", 2, "there is no absent"),
])
def test_refusals(host, divided, args, status, words):
    assert words in host.blip("annotate", *args.split(), status=status).stderr


def test_a_binary_that_is_gone(host, divided):
    program, code, _ = divided
    copy = shutil.copy(program, host.dir / "gone")
    capture(host, copy, {code[0].addr: 5})
    copy.unlink()
    assert "no code to show because" in host.blip("annotate", status=1).stderr


@every_arch
def test_damaged_code_and_stray_addresses_lose_no_sample(host, arch):
    """Only the code is damaged, so the build ID and the symbols still hold."""
    program, rng = build(arch), random.Random(1)
    code = objdump(arch, program)["main"]
    start, end = code[0].addr, code[len(code) // 2].addr
    for _ in range(10):
        data = bytearray(program.read_bytes())
        for _ in range(40):
            data[rng.randrange(start, end)] = rng.choice([0x62, 0xc4, 0xc5, rng.randrange(256)])
        (host.dir / "damaged").write_bytes(data)
        counts = {rng.randrange(start, end): 2 for _ in range(15)}
        capture(host, host.dir / "damaged", {**counts, 8: 1, len(data) - 1: 1})
        at = annotate(host, "-f", "main")["at"]
        assert {addr: row["samples"] for addr, row in at.items() if row["samples"]} == counts
        for row in host.report()["rows"]:
            assert row["name"] in host.blip("annotate", "-f", row["name"]).stdout


def test_a_real_recording(host):
    program = host.program("annotate/causes")
    host.blip("record", "-g", "-e", "cpu-clock", "--", program, 20)
    divide, chase, main = (annotate(host, "-f", name) for name in ("divide", "chase", "main"))
    by_line = host.report("--by", "line")["rows"]
    assert {(row["function"], row["line"]): row["samples"] for row in by_line
            if row["samples"] and row["function"] in ("divide", "mix")} == {
        key: row["samples"] for key, row in divide["lines"].items() if row["samples"]}
    call = main["lines"]["main", line_of(SOURCES / "causes.c", "/* the call")]
    assert call["call_samples"] >= divide["samples"] > 20
    total = next(row for row in host.report()["rows"] if row["name"] == "main")
    assert main["weight"] + main["call_weight"] == total["total_weight"] > 20 * MS

    # Wherever the samples fell, they get the causes that the tests above have checked.
    script = host.blip("export", "--format", "script", "--no-inline").stdout
    counts = collections.Counter(int(address, 16)
                                 for address in re.findall(r": \n\t *(\w+) chase ", script))
    capture(host, program, counts)
    real, forged = ({addr: (row["samples"], row["cause_samples"], row["likely_cause"])
                     for addr, row in result["at"].items()} for result in (chase, annotate(host)))
    assert real == forged


def test_a_capture_on_standard_input(host):
    host.blip("record", "--", host.program("ratio"), 30)
    assert "heavy" in host.run("cat capture.blip | blip annotate -").stdout
