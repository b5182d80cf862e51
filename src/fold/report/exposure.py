"""The report of `fold gadgets`, for a terminal."""

from fold.model.exposure import Exposure, Plan
from fold.report.wording import as_text, counted


def render_exposure(found: Exposure) -> str:
    lines = [
        f"{found.path}: {found.format}, {found.architecture}",
        f"{counted(found.total, 'gadget')} at depth {found.depth}; {found.unique:,} are distinct.",
    ]
    for title, counts in (("By ending", found.endings), ("By effect", found.classes)):
        lines += ["", f"{title}:", *(f"  {count:8,}  {name}" for name, count in counts.items())]
    missing = [name for name, is_present in found.mitigations.items() if not is_present]
    lines += ["", f"Missing mitigations: {', '.join(missing) or 'none'}."]
    return as_text(lines + (_plan(found.plan) if found.plan else []))


def _plan(plan: Plan) -> list[str]:
    goal = f"sets {', '.join(plan.registers) or 'its arguments on the stack'} and reaches a call"
    if not plan.exists:
        return [f"No chain was found that {goal}: {plan.reason}."]
    lines = [f"A chain exists that {goal}:"]
    for number, step in enumerate(plan.steps, 1):
        move = f"  (stack +{step.stack_move})" if step.stack_move else ""
        lines.append(f"  {number}. {step.address:#x}  {step.text}{move}")
    return lines
