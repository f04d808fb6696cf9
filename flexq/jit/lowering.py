"""From a kernel's bytecode to LLVM IR: numba's passes, less those that kernels do not need.

numba counts a reference to each array for each variable that names it, and works out where every
variable dies. Here a function borrows its arguments, and keeps what it allocates until it returns.
So views cost no counting, and only what is allocated in a loop has to be followed.
"""

import operator
from collections import Counter
from types import CodeType
from typing import Any, NamedTuple

from numba.core import analysis, compiler, ir, lowering, typed_passes, types, untyped_passes
from numba.core.compiler_machinery import PassManager, register_pass
from numba.core.ir_utils import build_definitions

from flexq.jit import shortcuts

_FIXED = (  # values that never let go of an array that they hold
    types.Array
    | types.BaseTuple
    | types.ArrayIterator
    | types.EnumerateType
    | types.ZipType
    | types.Pair
    | types.Optional
    | types.BoundFunction
)
_PASSING_ON = {"build_tuple", "cast", "exhaust_iter", "iternext", "pair_first", "null", "undef"}


class _Assignment(NamedTuple):
    block: int
    name: str
    value: Any
    inputs: set[str]


class _Lower(lowering.Lower):
    context: Any

    def _find_singly_assigned_variable(self) -> None:
        """Sort the variables: owners and borrowers of arrays, and values that need no stack."""
        assignments, assigned, on_stack = [], Counter[str](), set[str]()
        for label, block in self.blocks.items():
            for statement in block.body:
                variables = [variable.name for variable in statement.list_vars()]
                if isinstance(statement, ir.Assign):
                    name = statement.target.name
                    variables.remove(name)
                    assignments.append(_Assignment(label, name, statement.value, set(variables)))
                    assigned[name] += 1
                on_stack.update(name for name in variables if name not in assigned)
        on_stack |= {name for name, count in assigned.items() if count > 1}

        typemap, models = self.fndesc.typemap, self.context.data_model_manager
        kinds = {kind for kind in set(typemap.values()) if models[kind].contains_nrt_meminfo()}
        holders = [each for each in assignments if typemap[each.name] in kinds]
        self._owners = names = {each.name for each in holders}
        if all(isinstance(kind, _FIXED) for kind in kinds):
            self._owners = self._find_owners(holders, on_stack)
        self._borrowers = names - self._owners
        self._singly_assigned_vars = set(assigned) - on_stack - self._owners
        self._blk_local_varmap: dict[str, Any] = {}
        self._counting, self._borrowing = self.context, self.context.subtarget(enable_nrt=False)

    def _find_owners(self, holders: list[_Assignment], reassigned: set[str]) -> set[str]:
        """What may be newly allocated, and whatever may outlive an allocation that is repeated."""
        new = {each.name: each.block for each in holders if self._may_allocate(each)}
        loops = analysis.compute_cfg_from_blocks(self.func_ir.blocks).loops() if new else {}
        repeated = set().union(*(loop.body for loop in loops.values()))
        followed: set[str] = set()
        more = {name for name, label in new.items() if label in repeated or name in reassigned}
        while more:
            followed |= more
            more = {each.name for each in holders if each.inputs & followed} - followed
        return followed | set(new)

    def _may_allocate(self, assignment: _Assignment) -> bool:
        value, kind = assignment.value, self.typeof(assignment.name)
        if not isinstance(value, ir.Expr) or value.op in _PASSING_ON:
            return False
        if value.op in ("getitem", "static_getitem", "getattr"):
            source = self.typeof(value.value.name)
            if isinstance(source, types.BaseTuple) or isinstance(kind, types.BoundFunction):
                return False
            signature = self.fndesc.calltypes.get(value)
            return not (signature and shortcuts.find(operator.getitem, signature.args))
        return not isinstance(kind, types.IteratorType)

    def lower_inst(self, statement: Any) -> None:
        if isinstance(statement, ir.Return):
            self.incref(self.typeof(statement.value.name), self.loadvar(statement.value.name))
            for name in sorted(self._owners):
                self.decref(self.typeof(name), self.loadvar(name))
        if isinstance(statement, ir.Assign) and statement.target.name in self._borrowers:
            self.context = self._borrowing
        super().lower_inst(statement)
        self.context = self._counting

    def lower_binop(self, kind: Any, expression: Any, function: Any) -> Any:
        """numba first tries three ways to use a constant, which only a power has use for."""
        if expression.static_rhs is not ir.UNDEFINED:
            return super().lower_binop(kind, expression, function)
        signature, typing = self.fndesc.calltypes[expression], self.context.typing_context
        function = typing.resolve_value_type(function)
        values = map(self._cast_var, (expression.lhs, expression.rhs), signature.args, strict=False)
        emit = self.context.get_function(
            function, function.get_call_type(typing, signature.args, {})
        )
        result = emit(self.builder, tuple(values))
        return self.context.cast(self.builder, result, signature.return_type, kind)


@register_pass(mutates_CFG=False, analysis_only=False)
class _StripPhis(typed_passes.PreLowerStripPhis):
    _name = "flexq_strip_phis"

    def run_pass(self, state: Any) -> bool:
        state.func_ir = self._strip_phi_nodes(state.func_ir)
        state.func_ir._definitions = build_definitions(state.func_ir.blocks)
        return True


@register_pass(mutates_CFG=True, analysis_only=False)
class _Lowering(typed_passes.NativeLowering):
    _name = "flexq_lowering"
    lowering_class = _Lower


class Compiler(compiler.CompilerBase):
    """Compiles loops, calls and indexing. It fuses no array expressions and takes no generators."""

    def define_pipelines(self) -> list[Any]:
        has_closures = any(isinstance(c, CodeType) for c in self.state.func_id.code.co_consts)
        manager = PassManager("flexq")
        for stage in (
            untyped_passes.TranslateByteCode,
            untyped_passes.FixupArgs,
            *[untyped_passes.IRProcessing, untyped_passes.InlineClosureLikes] * has_closures,
            untyped_passes.RewriteSemanticConstants,
            untyped_passes.DeadBranchPrune,
            untyped_passes.GenericRewrites,
            untyped_passes.RewriteDynamicRaises,
            untyped_passes.ReconstructSSA,
            typed_passes.NopythonTypeInference,
            _StripPhis,
            typed_passes.InlineOverloads,
            _Lowering,
            typed_passes.NoPythonBackend,
        ):
            manager.add_pass(stage)
        manager.finalize()
        return [manager]
