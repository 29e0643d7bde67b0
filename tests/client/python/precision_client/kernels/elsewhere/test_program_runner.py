"""Kernels and references that are programs."""

import collections
import sys
from pathlib import Path

import numpy as np
import pytest

from precision_client import InputError, ServiceError
from precision_client.kernels import InconclusiveError, KernelError, Program, check_kernel, like
from precision_client.kernels.elsewhere import launching
from support.scaling import FILES, executable, inputs, program, script
from support.searches import double, finding, normal

pytestmark = pytest.mark.usefixtures("engine")

FAULTS = {
    "tail": ("mismatch", "is wrong when width is not a multiple of 16"),
    "large": ("mismatch", "is wrong when the values of x are"),
    "crashes": ("crashed", "crashes when width is over 100"),
    "fails": ("crashed", "crashes when width is over 100"),
    "hangs": ("hung", "hangs when rows is 1"),
    "silent": ("unwritten", "leaves an output unwritten when rows is over 8"),
    "short": ("unwritten", "leaves an output unwritten when rows is odd"),
    "long": ("wrote_outside", "writes too long an output when rows is odd"),
}


@pytest.mark.parametrize("fault", FAULTS)
def test_each_fault_is_explained_in_few_rounds(fault):
    kernel = program(fault, timeout=2 if fault == "hangs" else 600)
    found = finding(kernel, double, inputs, jobs=8)
    assert found.kind == FAULTS[fault][0]
    assert str(found).startswith(f"scale {FAULTS[fault][1]}")
    assert found.others == ()
    assert found.coverage.rounds <= 25
    assert found.coverage.launches > 3 * found.coverage.rounds


@pytest.mark.parametrize("fault", ["tail", "crashes"])
def test_the_jobs_change_no_explanation(fault):
    assert len({str(finding(program(fault), double, inputs, jobs=one)) for one in (1, 3, 8)}) == 1


def test_a_crash_quotes_the_end_of_what_it_printed(tmp_path):
    assert "signal 6 (Aborted). It last printed:\n  out of local memory" in str(
        finding(program("crashes"), double, inputs, time_limit=0)
    )
    assert "status 3. It last printed:\n  no device memory" in str(
        finding(program("fails"), double, inputs, time_limit=0)
    )
    loud = script(
        tmp_path, r"head -c 30000000 /dev/zero >&2; printf '\nlast \033[2J\377' >&2; exit 9"
    )
    text = str(finding(program(before=loud), double, inputs, time_limit=0))
    assert (len(text) < 12000, "last " in text, "\033" in text, "\0" in text) == (1, 1, 0, 0)


def test_nothing_is_launched_twice_without_need(tmp_path):
    logged = script(tmp_path, f'echo "$* $(cksum <in/x.bin)" >>{tmp_path}/log; exec "$@"')

    def launches():
        counts = collections.Counter((tmp_path / "log").read_text().splitlines())
        (tmp_path / "log").unlink()
        return counts

    coverage = check_kernel(program(before=logged), double, inputs, jobs=4)
    assert [*launches().values()] == [1] * coverage.launches
    assert "layout" not in str(coverage)
    check_kernel(program(before=logged), double, inputs, replay=coverage.worst_replay)
    assert [*launches().values()] == [3]
    with pytest.raises(KernelError):
        check_kernel(program("tail", before=logged), double, inputs)
    assert [one for one in launches().values() if one > 1] == [3]


def test_the_jobs_run_at_once(tmp_path):
    """Each launch after the first waits until four have begun."""
    (tmp_path / "begun").mkdir()
    wait = f"until [ $(ls {tmp_path}/begun | wc -l) -ge 5 ]; do sleep 0.01; done"
    meeting = script(
        tmp_path,
        f'[ -z "$(ls {tmp_path}/begun)" ] && first=1; touch {tmp_path}/begun/$$\n'
        f'[ $first ] || {wait}; exec "$@"',
    )
    assert (
        check_kernel(program(before=meeting, timeout=60), double, inputs, jobs=4, trials=9).rounds
        == 3
    )


@pytest.mark.parametrize("jobs", [1, 8])
def test_a_refusal_is_listed_and_hides_nothing(jobs):
    coverage = check_kernel(program("refuses"), double, inputs, jobs=jobs)
    assert all(width % 8 == 0 for width in coverage.drawn["width"])
    assert len(coverage.drawn["width"]) > 8
    assert "multiples of 8 only" in coverage.limits[0]
    assert (
        finding(program("refuses", after="wrongly"), double, inputs, jobs=jobs).kind == "mismatch"
    )


def test_a_program_that_refuses_everything_has_not_passed(tmp_path):
    never = program(before=script(tmp_path, "echo no licence; exit 77"))
    with pytest.raises(InconclusiveError, match=r"(?s)refused every input.*no licence"):
        check_kernel(never, double, inputs, trials=10)
    with pytest.raises(InconclusiveError, match="refuses that input"):
        check_kernel(never, double, inputs, replay="@seed=0")
    late = program(before=script(tmp_path, '[ $3 = 8 ] && exit 77; exec "$@"'))
    assert "more trials outright" in str(check_kernel(late, double, inputs, trials=20))


@pytest.mark.parametrize("status", [75, 255])
def test_a_device_that_cannot_be_reached_is_never_a_finding(tmp_path, monkeypatch, status):
    monkeypatch.setattr(launching, "_PAUSES", (0, 0))
    count = f"echo >>{tmp_path}/count; n=$(wc -l <{tmp_path}/count)"
    dropping = script(tmp_path, f'{count}; "$@"; [ $((n % 3)) != 0 ] || exit {status}')
    assert check_kernel(program(before=dropping), double, inputs, trials=20).trials == 20
    lost = script(tmp_path, f'[ $4 != 1 ] || {{ echo no route >&2; exit {status}; }}; exec "$@"')
    with pytest.raises(ServiceError, match=r"(?s)did not reach its device in 3 tries.*no route"):
        check_kernel(program(before=lost), double, inputs)


def test_a_device_that_is_lost_later_costs_no_finding(tmp_path, monkeypatch):
    monkeypatch.setattr(launching, "_PAUSES", (0,))
    lost = script(
        tmp_path,
        f"[ -e {tmp_path}/lost ] && exit 255\n"
        f'[ $(($4 % 16)) = 0 ] || touch {tmp_path}/lost; exec "$@"',
    )
    with pytest.raises(KernelError, match=r"(?s)is wrong\..*did not reach"):
        check_kernel(program("tail", before=lost), double, inputs)


def test_a_crash_that_does_not_repeat_has_no_condition(tmp_path):
    once = script(tmp_path, f'[ $3 = 1 ] && mkdir {tmp_path}/once 2>/dev/null && exit 1; exec "$@"')
    with pytest.raises(KernelError, match="crashes in some runs and not in others") as found:
        check_kernel(program(before=once), double, inputs)
    assert (found.value.kind, found.value.depends_on) == ("unrepeatable", ())


def test_each_text_is_built_once_and_few_are_needed(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    making = Path(script(tmp_path, f"echo $1 >>{tmp_path}/log; [ $1 -lt 9999 ] && echo $1 >width"))
    using = Path(script(tmp_path, f'exec {executable()} none $2 $(cat "$1/width")'))
    kernel = Program(
        f"./{using.name} {{build}} {{rows}}", **FILES, build=f"./{making.name} {{width}}"
    )
    monkeypatch.chdir("/")
    coverage = check_kernel(kernel, double, inputs, jobs=8)
    widths = (tmp_path / "log").read_text().split()
    assert len(widths) == len(set(widths)) <= 9 < coverage.shapes

    def wide(draw):
        return draw.floats("x", (draw.size("rows", 1, 1), draw.size("width", 9990, 10010)), "f4")

    text = str(finding(kernel, double, wide))
    assert ("does not build when" in text, "Its build exited with status 1" in text) == (True, True)


def test_a_value_is_one_word_and_no_option_or_path(tmp_path):
    echo = script(
        tmp_path, f'printf "%s|" "$5" "$6" "$7" >>{tmp_path}/said; exec "$1" "$2" "$3" "$4"'
    )

    def searched(option):
        def drawn(draw):
            draw.choice("mode", [option])
            draw.choice("dtype", [np.float32])
            return inputs(draw)

        kernel = program(before=echo, after="{mode} {{{dtype}}} --{x.shape[1]}")
        return check_kernel(kernel, double, drawn, trials=1)

    searched("a b; $(touch x) {rows}")
    assert (tmp_path / "said").read_text() == "a b; $(touch x) {rows}|{float32}|--128|"
    for option in ("--help", "../up", "/etc/passwd", "..", "a\0b"):
        with pytest.raises(InputError, match="could take for an option or a path"):
            searched(option)


@pytest.mark.parametrize(
    ("changes", "words"),
    [
        ({"inputs": {"x": "../x.bin"}}, "within the trial's folder"),
        ({"outputs": ["/tmp/y.bin"]}, "within the trial's folder"),
        ({"inputs": {"x": "a", "y": "./a"}}, "two tensors have the file"),
        ({"inputs": {"x": "out"}}, "both a file and a folder"),
        ({"inputs": {}}, "no input has a file"),
        ({"inputs": {"z": "z.bin"}}, 'no input is named "z"'),
        ({"outputs": ["a", "b"]}, "outputs has 2 files, and the reference gives 1"),
        ({"outputs": {"y": "int33"}}, "is no dtype"),
        ({"command": "true {depth}"}, r"has \{depth\}, and there are only"),
        ({"command": "{build}/a"}, "there is no build"),
        ({"command": "./missing"}, "cannot be run: No such file"),
        ({"command": "a 'b"}, "cannot be split"),
    ],
)
def test_a_mistake_is_an_error_and_never_a_finding(changes, words):
    with pytest.raises(InputError, match=words):
        check_kernel(Program(**{"command": "true", **FILES, **changes}), double, inputs)


def python(tmp_path, text, *files, **options):
    (path := tmp_path / f"p{len(text)}.py").write_text(f"import numpy as np\n{text}")
    return Program([sys.executable, path], *files, **options)


def test_npy_files_and_several_outputs(tmp_path):
    def kernel(cast):
        text = f"x = np.load('x.npy'); np.save('y.npy', (2 * x).astype('{cast}').T.copy().T)\n"
        text += "x.argmax(1).astype('i4').tofile('at')"
        return python(tmp_path, text, {"x": "x.npy"}, {"y.npy": None, "at": "int32"})

    def reference(x):
        return 2 * x, x.argmax(1)

    assert check_kernel(kernel(">f4"), reference, like(normal(5, 9)), trials=4).trials == 4
    with pytest.raises(KernelError, match="returns its output 0 as float16"):
        check_kernel(kernel("f2"), reference, (normal(5, 9),))


def test_an_output_has_the_dtype_of_its_inputs_unless_one_is_stated():
    check_kernel(program(), lambda x: 2 * x.astype("f8"), inputs, trials=3)
    with pytest.raises(KernelError, match=r"has 4 bytes, where float16.*state that in outputs"):
        check_kernel(program(), lambda x: (2 * x).astype("f2"), inputs)


def test_the_reference_may_be_a_program(tmp_path):
    text = "(2 * np.fromfile('x', 'f8')).tofile('y')"
    reference = python(tmp_path, text, {"x": "x"}, ["y"])
    outputs = {"out/y.bin": ("float32", "{rows},{width}")}

    def kernel(fault):
        return Program(f"{executable()} {fault} {{rows}} {{width}}", FILES["inputs"], outputs)

    assert check_kernel(kernel("none"), reference, inputs, trials=3).sharpness < 1e-3
    with pytest.raises(KernelError):
        check_kernel(kernel("tail"), reference, inputs, replay="rows=2&width=17&@seed=0")
    with pytest.raises(InputError, match="must state the dtype and the shape"):
        check_kernel(program(), reference, inputs)
    broken = python(tmp_path, "exit('no model')", {"x": "x"}, ["y"])
    with pytest.raises(InputError, match="no model"):
        check_kernel(kernel("none"), broken, inputs)


def test_a_refusal_that_does_not_repeat_is_no_finding(tmp_path):
    count = f"echo >>{tmp_path}/count; [ $(($(wc -l <{tmp_path}/count) % 5)) -gt 2 ] && exit 77"
    assert check_kernel(
        program(before=script(tmp_path, f'{count}; exec "$@"')), double, inputs
    ).refused


def test_a_program_for_one_shape_costs_few_launches(tmp_path):
    one = program(before=script(tmp_path, '[ "$3 $4" = "8 128" ] || exit 77; exec "$@"'))
    coverage = check_kernel(one, double, inputs)
    assert (coverage.shapes, coverage.launches < 3 * coverage.trials) == (1, True)


def test_a_sanitizer_s_report_is_quoted_up_to_its_summary(tmp_path):
    (tmp_path / "a.c").write_text("int a[2]; int main(int n, char** _) { return a[n + 1]; }")
    kernel = Program("{build}/a.out", **FILES, build=f"c++ -fsanitize=address -x c {tmp_path}/a.c")
    text = str(finding(kernel, double, (normal(3),)))
    assert "SUMMARY: AddressSanitizer: global-buffer-overflow" in text.splitlines()[-1]
