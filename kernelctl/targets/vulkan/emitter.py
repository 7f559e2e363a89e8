"""A kernel's device functions as one SPIR-V module, with an entry point for each."""

from collections.abc import Iterator, Sequence

from kernelctl.errors import InternalError
from kernelctl.ir.build import stem
from kernelctl.ir.gpu import DeviceFunction, Program
from kernelctl.ir.nodes import (
    Atomic,
    Barrier,
    Exchange,
    Expression,
    For,
    Launch,
    Load,
    Operation,
    Statement,
    Store,
    Update,
    Variable,
    While,
)
from kernelctl.ir.settings import Settings
from kernelctl.ir.types import BOOL, U32
from kernelctl.ir.walk import contains, expressions, walk
from kernelctl.targets.vulkan.coherence import passed_between_threads
from kernelctl.targets.vulkan.control import ControlFlow
from kernelctl.targets.vulkan.function import SpirvFunction
from kernelctl.targets.vulkan.grammar import (
    BuiltIn,
    Capability,
    Decoration,
    ExecutionMode,
    ExecutionModel,
    Op,
    StorageClass,
)
from kernelctl.targets.vulkan.legalise import LANE, UNKNOWN_ZERO, legalise
from kernelctl.targets.vulkan.memory import Memory
from kernelctl.targets.vulkan.module import Id, Instruction, Operand, SpirvModule
from kernelctl.targets.vulkan.profile import (
    GUARD_BINDING,
    PARAMETER_BINDING,
    PUSH_BYTES,
    Profile,
)


def emit_module(program: Program, profile: Profile, settings: Settings) -> SpirvModule:
    module, entries = SpirvModule(), []
    statements: Iterator[object] = walk(program.host)
    launches = [x for x in statements if isinstance(x, Launch)]
    for number, source in enumerate(program.functions):
        own = (launch for launch in launches if launch.function == number)
        coherent = passed_between_threads(source, own, program.host)
        entries.append(_Emitter(module, source, coherent, profile, settings).emit())
    for entry in entries:
        for mode in _float_modes(module, profile):
            module.modes.append(Instruction(Op.ExecutionMode, None, None, (entry, *mode)))
    return module


def parameter_offsets(parameters: Sequence[Variable]) -> list[int]:
    """Where each lies in their block, and last, the size of that block."""
    offsets = [0]
    for parameter in parameters:
        offsets.append(offsets[-1] + parameter.type.size)
    return offsets


def uses_subgroups(function: DeviceFunction) -> bool:
    def shuffles(value: Expression) -> bool:
        return isinstance(value, Operation) and (
            value.operator == "shuffle_xor" or any(map(shuffles, value.operands))
        )

    return any(shuffles(x) for statement in walk(function.body) for x in expressions(statement))


def _float_modes(module: SpirvModule, profile: Profile) -> Iterator[tuple[Operand, int]]:
    """Infinity and NaN are insisted on; subnormals and exact rounding, taken where offered."""
    for bits in sorted(module.float_widths):
        for name in ("SignedZeroInfNanPreserve", "DenormPreserve", "RoundingModeRTE"):
            feature = f"shader{name}Float{bits}"
            if feature in profile.features or name == "SignedZeroInfNanPreserve":
                module.require(feature, Capability[name])
                yield ExecutionMode[name], bits


class _Emitter(ControlFlow):
    def __init__(
        self,
        module: SpirvModule,
        source: DeviceFunction,
        coherent: set[str],
        profile: Profile,
        settings: Settings,
    ) -> None:
        super().__init__(SpirvFunction(module, "main", settings.debug))
        self._source = source
        self._profile = profile
        self._fast_math = settings.fast_math
        self._inputs: dict[BuiltIn, Id] = {}
        self._memory = Memory(self.function, source, coherent, self.evaluate)

    def emit(self) -> Id:
        source, function, module = self._source, self.function, self.module
        function.locate(source.span)
        self._read_parameters()
        self.define(source.group, self._built_in(BuiltIn.WorkgroupId, 0))
        self.define(source.thread, self._thread())
        self.define(UNKNOWN_ZERO, self._built_in(BuiltIn.WorkgroupId, 2))
        if self._profile.lavapipe:
            module.capabilities.add(Capability.GroupNonUniform)
            self.define(LANE, self._built_in(BuiltIn.SubgroupLocalInvocationId))
        self.body(legalise(source, self._profile, self._fast_math))
        if self._profile.lavapipe and function.reachable and contains(source.body, For, While):
            self._report_cut_loops()
        function.finish()
        entry: tuple[Operand, ...] = (
            ExecutionModel.GLCompute,
            function.id,
            source.name,
            *function.interface,
        )
        size = function.id, ExecutionMode.LocalSize, source.workgroup, 1, 1
        module.entry_points.append(Instruction(Op.EntryPoint, None, None, entry))
        module.modes.append(Instruction(Op.ExecutionMode, None, None, size))
        return function.id

    def other_statement(self, statement: Statement) -> None:
        match statement:
            case Load(variable):
                self.define(variable, self._memory.load(statement))
            case Store():
                self._memory.store(statement)
            case Atomic(variable=variable):
                self.define(variable, self._memory.update(statement))
            case Update():
                self._memory.update(statement)
            case Exchange(variable):
                self.define(variable, self._memory.exchange(statement))
            case Barrier():
                self._memory.barrier()
            case _:
                raise InternalError(f"{type(statement).__name__} cannot be in a device function")

    def _read_parameters(self) -> None:
        function, module, parameters = self.function, self.module, self._source.parameters
        if not parameters:
            return
        *offsets, size = parameter_offsets(parameters)
        members = tuple(
            (stem(x.name), module.type(x.type), offset)
            for x, offset in zip(parameters, offsets, strict=True)
        )
        if size <= PUSH_BYTES:
            storage = StorageClass.PushConstant
            block = module.variable("parameters", storage, module.block("Parameters", members))
        else:
            storage = StorageClass.StorageBuffer
            type = module.block("Parameters", members, Decoration.NonWritable)
            block = self._binding("parameters", type, PARAMETER_BINDING)
        for number, parameter in enumerate(parameters):
            place = function.part(storage, parameter.type, block, function.word(number))
            self.define(parameter, function.compute(Op.Load, parameter.type, place))

    def _binding(self, name: str, type: Id, number: int) -> Id:
        variable = self.module.variable(name, StorageClass.StorageBuffer, type)
        self.module.decorate(variable, Decoration.DescriptorSet, 0)
        self.module.decorate(variable, Decoration.Binding, number)
        return variable

    def _built_in(self, which: BuiltIn, *axis: int) -> Id:
        function, module, storage = self.function, self.module, StorageClass.Input
        if which not in self._inputs:
            type = module.type(U32.with_lanes(3 if axis else 1))
            self._inputs[which] = module.variable(which.name, storage, type)
            module.decorate(self._inputs[which], Decoration.BuiltIn, which)
        place = function.part(storage, U32, self._inputs[which], *map(function.word, axis))
        return function.compute(Op.Load, U32, place)

    def _thread(self) -> Id:
        if not uses_subgroups(self._source):
            return self._built_in(BuiltIn.LocalInvocationId, 0)
        # Vulkan does not say which invocations share a subgroup, so number them by theirs.
        function, size = self.function, self.function.word(self._profile.subgroup)
        self.module.capabilities.add(Capability.GroupNonUniform)
        first = function.compute(Op.IMul, U32, self._built_in(BuiltIn.SubgroupId), size)
        lane = self._built_in(BuiltIn.SubgroupLocalInvocationId)
        return function.compute(Op.IAdd, U32, first, lane)

    def _report_cut_loops(self) -> None:
        """Once such a driver has cut a loop, it ends others after one iteration. So try another."""
        function, module, storage = self.function, self.module, StorageClass.StorageBuffer
        word = module.type(U32)
        type = module.block("Guard", (("iterations", word, 0), ("cut", word, 4)))
        guard = self._binding("guard", type, GUARD_BINDING)
        iterations, cut = (function.part(storage, U32, guard, function.word(x)) for x in range(2))
        wanted, counter = (
            function.compute(Op.Load, U32, iterations),
            function.slot(U32, "iteration"),
        )
        function.do(Op.Store, counter, function.word(0))
        with function.loop() as loop:
            done = function.compute(Op.Load, U32, counter)
            function.repeat_while(function.compute(Op.ULessThan, BOOL, done, wanted), loop)
            function.do(Op.Store, counter, function.compute(Op.IAdd, U32, done, function.word(1)))
        done = function.compute(Op.Load, U32, counter)
        with function.when(function.compute(Op.INotEqual, BOOL, done, wanted)):
            function.do(Op.Store, cut, function.word(1))
