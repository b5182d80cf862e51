"""Gadgets, and plans that Unicorn follows on small programs made for the purpose."""

import json

import pytest
import unicorn
from binary_builds import SOURCES, compile_program, cross_compile, findings, share_of_ropgadget
from unicorn import arm64_const, x86_const

from fold.frontends.binary.loader import load
from fold.pipeline.lanes.binary.tasks import exposure_of

X86, ARM64 = "x86_64-linux-gnu", "aarch64-linux-gnu"
# The shortest way to `rdx` clobbers `rdi`, and `rsi` is reached only through `rax`.
CLOBBERING = """
    pop %rdi; ret
    pop %rax; add $16, %rsp; ret
    mov %rax, %rsi; xor %eax, %eax; ret
    pop %rdx; xor %edi, %edi; pop %rbx; ret
"""
THROUGH_A_JUMP = """
    pop %rdi; pop %rdx; pop %rcx; ret
    pop %rsi; jmp *%rcx
"""
MOVING = """
    ldp x19, x20, [sp, #16]; ldp x29, x30, [sp], #32; ret
    mov x0, x19; mov x1, x20; ldp x29, x30, [sp], #16; ret
    ldr x2, [sp, #24]; mov x0, #0; ldp x29, x30, [sp], #48; ret
    ldr x0, [sp]; ret
"""
STACK = 0x7000_0000


def assemble(folder, target, code):
    start = f"start: {'call' if target == X86 else 'bl'} start"
    source = folder / "a.s"
    source.write_text(
        f".text\n.globl start\n.hidden start\n.type start, %function\n{start}\n.zero 32\n{code}"
    )
    return str(cross_compile(folder / "a.so", target, source))


@pytest.mark.parametrize(
    ("target", "code"), [(X86, CLOBBERING), (X86, THROUGH_A_JUMP), (ARM64, MOVING)]
)
def test_unicorn_follows_a_plan(tmp_path, target, code):
    path = assemble(tmp_path, target, code)
    plan = exposure_of(path, with_plan=True).plan
    assert plan.exists
    # Every word of the stack gets a marker of its own, but for those that say where to go on.
    words, held, base = {}, {}, 0
    for step, following in zip(plan.steps, plan.steps[1:], strict=False):
        source = step.continues_at
        words[base + source if isinstance(source, int) else held[source]] = following.address
        held |= {
            n: base + s if isinstance(s, int) else held.get(s) for n, s in step.changes.items()
        }
        base += step.stack_move
    if target == X86:
        machine, names, stack, counter = (
            unicorn.Uc(unicorn.UC_ARCH_X86, unicorn.UC_MODE_64),
            x86_const,
            "RSP",
            "RIP",
        )
    else:
        machine, names, stack, counter = (
            unicorn.Uc(unicorn.UC_ARCH_ARM64, 0),
            arm64_const,
            "SP",
            "PC",
        )

    def register(name):
        return getattr(names, f"UC_{'X86' if target == X86 else 'ARM64'}_REG_{name.upper()}")

    image = load(path)
    machine.mem_map(0, 1 << 20)
    machine.mem_map(STACK, 4096)
    for segment in image.segments:
        machine.mem_write(segment.start - image.slide, segment.data)
    marker = 0xA1B2_C3D4_0000_0000
    for offset in range(0, 4096, 8):
        machine.mem_write(STACK + offset, words.get(offset, marker + offset).to_bytes(8, "little"))
    machine.reg_write(register(stack), STACK)
    machine.emu_start(plan.steps[0].address, plan.steps[-1].address, count=100)
    assert machine.reg_read(register(counter)) == plan.steps[-1].address
    assert machine.reg_read(register(stack)) == STACK + base
    values = [machine.reg_read(register(name)) for name in plan.registers]
    assert values == [marker + held[name] for name in plan.registers]
    assert len(set(values)) == 3


@pytest.mark.parametrize(
    ("code", "reason"),
    [
        ("pop %rdi; ret; pop %rsi; ret; pop %rdx; mov %rax, (%rbx); ret", "no chain sets rdx"),
        ("pop %rdi; xor %esi, %esi; ret; pop %rsi; xor %edi, %edi; ret; pop %rdx; ret", "clobber"),
    ],
)
def test_no_plan_without_usable_gadgets(tmp_path, code, reason):
    plan = exposure_of(assemble(tmp_path, X86, code), with_plan=True).plan
    assert (plan.exists, plan.steps, reason in plan.reason) == (False, [], True)


def test_the_command_classifies_by_effect(project):
    expected = {
        "pop rdi ; ret": "load-register",
        "mov rsi, rax ; ret": "move-register",
        "xor eax, eax ; ret": "load-constant",
        "add rax, rbx ; ret": "arithmetic",
        "mov rax, qword ptr [rbx] ; ret": "read-memory",
        "mov qword ptr [rbx], rax ; ret": "write-memory",
        "leave ; ret": "stack-pivot",
        "syscall": "system-call",
        "jmp rax": "transfer-only",
    }
    assemble(project.root, X86, ".intel_syntax noprefix\n" + "\n".join(expected))
    report = json.loads(project.run("gadgets", "a.so", "--format", "json").stdout)
    assert expected.items() <= {g["text"]: g["kind"] for g in report["gadgets"]}.items()
    assert sum(report["classes"].values()) == report["unique"] <= report["total"]
    assert "No chain was found" in project.run("gadgets", "a.so", "--plan").stdout
    assert "not an ELF" in project.error("gadgets", "a.s")


def test_discovery_covers_ropgadget(tmp_path):
    theirs, shared = share_of_ropgadget(
        compile_program(tmp_path / "a", SOURCES / "faults.c", "-O2")
    )
    assert theirs > 200 and shared >= 0.95 * theirs


@pytest.mark.parametrize(
    ("size", "protector", "gadgets", "expected"),
    [
        (400, "-fno-stack-protector", CLOBBERING, {"oob", "rop-reachable"}),
        (400, "-fstack-protector-all", CLOBBERING, {"oob"}),
        (400, "-fno-stack-protector", "", {"oob"}),
        (64, "-fno-stack-protector", CLOBBERING, set()),
    ],
)
def test_rop_reachable_needs_all_three(project, size, protector, gadgets, expected):
    source = f"#include <unistd.h>\nint main(void) {{ char b[64]; return read(0, b, {size}); }}"
    files = project.write("a.c", source), project.write("g.s", f"{gadgets}\n")
    binary = compile_program(project.root / "a", *files, protector, "-Wl,-z,noexecstack")
    assert {finding.detector for finding in findings(binary)} - {"hardening"} == expected
