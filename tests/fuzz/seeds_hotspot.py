# SPDX-License-Identifier: GPL-2.0-only
"""The first inputs of the target hotspot: a tiny JVM, with a frame of each kind."""

import itertools
import re
import struct
from collections import Counter

from blipvm.host import SOURCE

BASE, IMAGE_SIZE, SEGMENT = 0x100000, 0x2000, 32
IS_ARM64, UNWINDS = 1, 2
SIZES = {"CodeHeap": 64, "HeapBlock": 8, "nmethod": 224, "PcDesc": 16, "ConstMethod": 56,
         "ConstantPool": 32}
STATICS = ("Abstract_VM_Version", "CodeCache", "AbstractInterpreter", "StubRoutines", "PerfMemory",
           "Universe")
# Members that are counted from the start of another type's, or must come last.
FIRST_OFFSETS = {"nmethod": 72, "Array<Method*>": 8, "InstanceKlass": 16, "GrowableArray<int>": 8}
FIXED_OFFSETS = {"CodeHeap::_memory": 0, "CodeHeap::_segmap": 16,
                 "CodeHeap::_log2_segment_size": 32}
MEMBER = r'(?:NEEDED|OPTIONAL)\([\w.]+,\s*"(.+?)::(\w[^"]*)"'
ONLY_OLD = r"CompiledMethod|_code_begin|_verified_entry_point"
ONLY_NEW = r"mutable_data"

X86 = {
    "compiled": "89842400c0feff 55 4883ec10 50 c5f877 488b0424 58 e800000000 90 4883c410 5d"
                "493b6728 0f8701000000 c3 4c8d15eeffffff 4d899738050000 e900000000",
    "Interpreter": "58 4c8d74ccf8 50 55 488bec 4155 53 e800000000 90 c9 415d 488be3 41ffe5",
    "I2C/C2I adapters": "58 4883e4f0 50 41ffe3 4c8bec 488b0424 9c 9d 4c8d6c2408 58 50 ffe1",
    "StubRoutines": "55 488bec 49ba0000100000000000 41ffd2 90 c9 c3",
    "ExceptionBlob": "52 4883ec08 498987e0050000 e800000000 90 5d 5a 41ffe2",
    "vtable chunks": "90 ffe0",
    "DeoptimizationBlob": "e800000000 90 c3",
}
ARM64 = {
    "compiled": "d10083ff a9017bfd f81f0fe0 f84107e0 94000001 d503201f a9417bfd 910083ff 54000048"
                "d65f03c0 10ffffc8 14000000",
    "Interpreter": "a9057bfd 910143fd a90437ff 94000001 d503201f 910003bf a8c17bfd 927cee9f"
                   "d63f0100 d65f03c0",
    "I2C/C2I adapters": "d61f0100 a9bf7bfd 910003fd a8c17bfd 910003ed 910003f3 d61f0100",
    "StubRoutines": "a9bf7bfd 910003fd d2800008 f2a00208 f2c00008 d63f0100 d503201f 910003bf"
                    "a8c17bfd d65f03c0",
    "ExceptionBlob": "a9bf7bfd 90000008 91000108 d63f0100 d503201f a8c17bfd d61f0100",
    "vtable chunks": "d61f0100",
    "DeoptimizationBlob": "94000001 d503201f d65f03c0",
}


def words(*values):
    return struct.pack(f"<{len(values)}Q", *values)


class Jvm:
    """Each member takes a word, in the order in which layout.c asks for them."""

    def __init__(self, version, is_arm64):
        self.version, self.is_arm64 = version, is_arm64
        self.memory = bytearray(96)
        self.offsets = {}
        self.write_tables()
        self.names = {name: self.add(name.encode() + b"\0") for name in (
            *X86, "nmethod", "method entry point", "call_stub", "cont_returnBarrier")}
        self.stub_list = self.add(words(0))
        self.offsets["_call_stub_return_address"] = self.add(words(0))
        self.put(self.call_stub_entry, words(self.offsets["_call_stub_return_address"]))
        self.memory += bytes(IMAGE_SIZE - len(self.memory))

    def add(self, data, alignment=8):
        self.memory += bytes(-len(self.memory) % alignment) + data
        return BASE + len(self.memory) - len(data)

    def put(self, addr, data):
        self.memory[addr - BASE:addr - BASE + len(data)] = data

    def set(self, **variables):
        for name, value in variables.items():
            self.put(self.offsets[f"_{name}"], words(value))

    def struct(self, size, /, *types, **members):
        data = bytearray(size)
        for kind, (name, value) in itertools.product(types, members.items()):
            if (offset := self.offsets.get(f"{kind}::_{name}")) is not None:
                data[offset:offset + 8] = words(value)
        return bytes(data)

    def write_tables(self):
        source = (SOURCE / "user/runtime/hotspot/layout.c").read_text()
        absent = ONLY_OLD if self.version > 22 else ONLY_NEW
        counts, entries, types = Counter(), b"", {}
        for kind, member in re.findall(MEMBER, source):
            name = f"{kind}::{member}"
            if re.search(absent, name):
                continue
            owner = kind.replace("CompiledMethod", "nmethod")
            if kind in STATICS:
                value = self.offsets[member] = self.add(words(0))
            else:
                value = FIXED_OFFSETS.get(name, FIRST_OFFSETS.get(owner, 0) + 8 * counts[owner])
                self.offsets[f"{owner}::{member}"] = value
                counts[owner] += 1
            if member == "_call_stub_return_address":
                call_stub_entry = len(entries) + 16
            types[kind] = types.get(kind) or self.add(kind.encode() + b"\0", 1)
            entries += words(types[kind], self.add(member.encode() + b"\0", 1), value)
        sizes = b"".join(words(self.add(name.encode() + b"\0", 1), size)
                         for name, size in SIZES.items())
        structs = self.add(entries + bytes(24))
        self.call_stub_entry = structs + call_stub_entry
        self.put(BASE + 8, words(structs, 24, 0, 16, 8, 16, 16,
                                 self.add(sizes + bytes(16)), 16, 0, 8))

    def numbers(self, *values):
        return bytes(value + (self.version >= 20) for value in values)

    def add_methods(self):
        """Two overloads."""
        name, file, owner, *descriptors = (
            self.add(words(len(text)) + text)
            for text in (b"run", b"A.java", b"a/A$$Lambda+0x1", b"([ILa/B;)V", b"(J)V"))
        array = self.add(words(2, 0, 0))
        klass = self.add(self.struct(24, "Klass", name=owner))
        self.put(klass + 16, words(array))
        pool = self.add(self.struct(32, "ConstantPool", pool_holder=klass, cache=BASE,
                                    source_file_name_index=1) + words(name, file, *descriptors))
        methods = [self.add(words(self.add(
            self.struct(56, "ConstMethod", constants=pool, constMethod_size=9, code_size=8,
                        signature_index=index, **{"flags._flags": 1})
            + bytes(8) + b"\x01\xff" + self.numbers(4, 20) + b"\x11\0\0\0"))) for index in (2, 3)]
        self.put(array + 8, words(*methods))
        return methods

    def add_blob(self, name, code, methods):
        """Returns where its code is."""
        addr = self.add(words(1), SEGMENT) + 8
        begin, is_method = 224, name == "compiled"
        end = begin + len(code) + -len(code) % 8
        scopes = b"\0" + self.numbers(0, 1, 3, 1, 2, 5) + b"\0"
        pcs = words(8, 4, len(code) - 2, 1)
        tables = words(*methods) + (pcs + scopes if self.version > 22 else scopes + pcs)
        self.add(self.struct(
            begin, "CodeBlob", "nmethod", name=self.names["nmethod" if is_method else name],
            size=end + len(tables), data_offset=end, code_begin=addr + begin, code_offset=begin,
            frame_size=4 if is_method else 2 * name.endswith("Blob"), method=methods[0],
            compile_id=1, comp_level=4, entry_bci=0xffffffff, verified_entry_point=addr + begin,
            deopt_handler_offset=end - 9, deopt_handler_begin=addr + end - 9,
            mutable_data=addr + end, mutable_data_size=16, metadata_offset=end,
            immutable_data=addr + end + 16, immutable_data_size=40, scopes_data_offset=32,
            scopes_data_begin=addr + end + 16, dependencies_offset=end + 56,
            scopes_pcs_offset=0 if self.version > 22 else end + 24) + code)
        self.add(tables)
        return addr + begin


def machine_code(text, is_arm64):
    """The bytes, and the offset of the nop to which its call returns."""
    code = bytes.fromhex(text)
    if is_arm64:
        code = b"".join(code[at:at + 4][::-1] for at in range(0, len(code), 4))
    return code, max(code.find(b"\x1f\x20\x03\xd5" if is_arm64 else b"\x90"), 0)


def forge(version, is_arm64):
    """The memory, and the registers of a sample at each instruction."""
    jvm = Jvm(version, is_arm64)
    methods, starts, spans, returns = jvm.add_methods(), [], {}, {}
    for name, text in (ARM64 if is_arm64 else X86).items():
        code, return_offset = machine_code(text, is_arm64)
        header = b""
        if name == "Interpreter":
            header = words(16 + len(code), jvm.names["method entry point"])
        addr = jvm.add_blob(name, header + code, methods)
        starts.append(addr - 232)
        spans[name] = range(addr + len(header), addr + len(header + code), 4 if is_arm64 else 2)
        returns[name] = spans[name].start + return_offset
    starts.append(jvm.add(b"", SEGMENT))
    segments = b"".join(bytes(range((end - start) // SEGMENT))
                        for start, end in zip(starts, starts[1:]))
    heap = jvm.add(words(starts[0], starts[-1], jvm.add(segments), 0, 5, 0, 0, 0))
    stubs = spans["StubRoutines"]
    jvm.put(jvm.stub_list, words(jvm.add(words(
        jvm.add(words(0, BASE, jvm.names["call_stub"], stubs.start, stubs.stop - 1)), BASE,
        jvm.names["cont_returnBarrier"], stubs.stop - 1, stubs.stop))))
    counters = bytes(24) + words(32) + struct.pack("<5I", 56, 20, 0, 0, 48)
    jvm.set(vm_major_version=version, heaps=jvm.add(words(1, jvm.add(words(heap)))),
            code=jvm.add(words(spans["Interpreter"].start - 16, len(spans["Interpreter"]))),
            call_stub_return_address=returns["StubRoutines"], collectedHeap=heap,
            start=jvm.add(counters + b"java.cls.unloadedClasses".ljust(36, b"\0")))

    # A compiled frame, under an interpreted one, under the call stub.
    sp = jvm.add(b"", 16)
    fp, bytecode = sp + 112, struct.unpack_from("<Q", jvm.memory, methods[0] - BASE)[0] + 58
    jvm.add(words(returns["compiled"], returns["compiled"], fp, returns["Interpreter"], 0, bytecode,
                  bytecode, BASE, BASE, 0, 0, methods[0], 0, fp + 16, fp + 16,
                  returns["StubRoutines"], 0, BASE))
    samples = [(sp, methods[1], returns["Interpreter"], fp, pc)
               for span in spans.values() for pc in span]
    return bytes(jvm.memory), samples, heap


def hotspot(scratch):
    for version, is_arm64 in itertools.product((17, 25), (False, True)):
        memory, samples, heap = forge(version, is_arm64)
        steps = b"".join(struct.pack("<HB5H", heap + 40 - BASE, index // 8,
                                     *(value - BASE for value in sample))
                         for index, sample in enumerate(samples))
        for flags in (UNWINDS, 0):
            yield struct.pack("<BH", flags | is_arm64 * IS_ARM64, len(steps)) + steps + memory
