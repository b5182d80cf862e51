"""Triton: emulates a binary on one input after another, solving for the branches not yet taken."""

from fold.confirm.binaries import BinaryTrial, check_importable


def check() -> None:
    check_importable("triton", "triton-library")


def search(trial: BinaryTrial) -> None:
    """Triton has no loader, so it is told what to map."""
    from elftools.elf.elffile import ELFFile
    from elftools.elf.relocation import RelocationSection

    with open(trial.binary, "rb") as file:
        elf = ELFFile(file)
        segments = [
            (segment["p_vaddr"], segment["p_offset"], segment["p_filesz"])
            for segment in elf.iter_segments("PT_LOAD")
        ]
        relocations = []
        for section in elf.iter_sections():
            if isinstance(section, RelocationSection) and section.is_RELA():
                symbols = elf.get_section(section["sh_link"])
                for entry in section.iter_relocations():
                    name = (
                        symbols.get_symbol(entry["r_info_sym"]).name if entry["r_info_sym"] else ""
                    )
                    relocations.append((entry["r_offset"], name, entry["r_addend"]))
        image = {"start": elf["e_entry"], "segments": segments, "relocations": relocations}
    trial.ask_driver("triton", image)
