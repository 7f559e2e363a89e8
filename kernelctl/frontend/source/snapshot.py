"""Snapshots: copies of a kernel and the outer names that it uses, taken from the running program.

The front end compiles a snapshot, never the live function. `KernelCode` keeps a kernel's recent
ones, and takes another when none of their guards hold.
"""

import ast
import builtins
import sys
from dataclasses import field, replace
from enum import Enum
from functools import partial, reduce
from importlib import import_module
from operator import is_
from types import BuiltinFunctionType, FunctionType, MethodType, ModuleType, UnionType
from typing import TYPE_CHECKING, Any

from kernelctl.boundary.columns import base_of
from kernelctl.boundary.generators import engine_of
from kernelctl.boundary.hosts import is_plain_class
from kernelctl.boundary.records import RecordDtype, record_problem, record_type
from kernelctl.boundary.subclasses import subclass_refusal, value_refusal
from kernelctl.errors import ArgumentError, CompileError
from kernelctl.frontend.limits import (
    MAX_NESTING,
    MAX_TABLE_BYTES,
    MAX_TUPLE_ITEMS,
    has_too_many_items,
)
from kernelctl.frontend.source import annotations, foreign
from kernelctl.frontend.source.declaring import declare
from kernelctl.frontend.source.freezing import frozen_scope
from kernelctl.frontend.source.guards import MISSING, Fetch, Guards, Path, Same, Values, attribute
from kernelctl.frontend.source.locating import Earlier, codes_of_today, parse_function, read_lines
from kernelctl.frontend.source.mapped import mapped_of
from kernelctl.frontend.source.parsing import ParsedFunction
from kernelctl.frontend.source.reading import History, Read, Reader
from kernelctl.frontend.source.scopes import imported_names
from kernelctl.frontend.source.symbols import (
    LIBRARIES,
    ExceptionClass,
    Library,
    Namespace,
    Record,
    UserClass,
    extension_symbol,
    is_random,
    library_of,
    resolve_lazy_import,
    uncompilable,
)
from kernelctl.ir.signature import Host, Hosts, Specialisation, Structure
from kernelctl.ir.types import BY_NUMPY_NAME
from kernelctl.language.dialects import PYTHON, Dialect, dialect_of
from kernelctl.language.dimensions import Dimension
from kernelctl.language.scalars import ScalarKind
from kernelctl.language.source import KernelSource, Mapped
from kernelctl.lazy import dataclass, lazy_property

if TYPE_CHECKING:
    from kernelctl.frontend.source.classes import ClassCopier

# The attributes that a function reads of a name, and of those in turn.
Uses = dict[str, "Uses"]
_MOST_RECENT = 8  # snapshots, so that a program may switch among a few values at no cost
_MOST_DERIVED = 64  # sets of classes and functions that a kernel remembers being given


@dataclass(frozen=True, slots=True, eq=False)
class Snapshot:
    """A kernel with all that it reads, which is true of the program while `guards` hold."""

    function: ParsedFunction
    guards: Guards = field(default_factory=Guards)
    changing: frozenset[Path] = frozenset()  # the numbers and shapes that are hidden arguments
    suited: set[str] = field(default_factory=set)  # the variants that hiding.py has passed
    hosts: Hosts = ()  # the classes and functions among the arguments that it was taken for,
    given: dict[str, Any] = field(default_factory=dict)  # and the symbol of each, by path
    attributes: frozenset[str] = frozenset()  # the names of all that its functions read
    classes: tuple[UserClass, ...] = ()

    def with_guards(self, guards: Guards) -> "Snapshot":
        return replace(self, guards=guards, changing=frozenset(), suited=set())

    def with_symbols(self, structure: Structure) -> Structure:
        """An argument's structure, in which the value of each host is its symbol."""
        host = structure.host and Host(self.given[structure.path], structure.host.name)
        return structure._replace(items=tuple(map(self.with_symbols, structure.items)), host=host)

    def suits(self, chosen: Specialisation) -> bool:
        return not self.changing or repr(chosen) in self.suited


def take_snapshot(code: "KernelCode", reader: Reader) -> tuple[Snapshot, Values]:
    copier = Copier(reader)
    function = copier.kernel(code.base or code)
    given = {path: copier.given(path, host) for path, host in code.hosts}
    attributes, classes = copier.finish()
    guards, values = reader.finish()
    rest = code.hosts, given, attributes, classes
    return Snapshot(function, guards, frozenset(reader.changing), set(), *rest), values


def snapshot_of(source: KernelSource, hosts: Hosts = ()) -> Snapshot:
    code = source.code.given(hosts)
    return code.pinned or code.today()[0]


def pinned_state(source: KernelSource) -> tuple[Snapshot, Values]:
    """The snapshot of a pinned source, with the values of its hidden arguments."""
    if (found := source.code.held()) is None:
        raise ArgumentError(f"what {source.name} reads has changed since it was compiled")
    return found


def parse_source(source: KernelSource) -> ParsedFunction:
    """The kernel, with today's helpers and constants."""
    return snapshot_of(source).function


class Copier:
    """A function is copied once for each of its dialects, so helpers may call one another."""

    def __init__(self, reader: Reader) -> None:
        self._reader = reader
        self._functions: dict[Any, ParsedFunction] = {}
        self._lines: dict[tuple[str, int], Earlier] = {}
        self._depth = 0
        self._dialect = PYTHON  # of the function whose names are being copied
        self._inherited: list[Snapshot] = []  # those of kernels that are already fixed

    @lazy_property
    def _classes(self) -> "ClassCopier":
        from kernelctl.frontend.source.classes import ClassCopier

        return ClassCopier(self, self._reader, self._inherited)

    def attribute_names(self) -> set[str]:
        names = {name for snapshot in self._inherited for name in snapshot.attributes}
        for node in (x for function in self._functions.values() for x in function.nodes):
            if type(node) is ast.Attribute:
                names.add(node.attr)
            elif type(node) is ast.MatchClass:
                names.update(node.kwd_attrs)
            if _shows_values(node):
                names.update(("__str__", "__repr__", "__format__"))
        return names

    def finish(self) -> tuple[frozenset[str], tuple[UserClass, ...]]:
        """Complete the classes. Gives the names of all attributes, and the classes."""
        classes = self._classes.finish() if "_classes" in vars(self) else ()
        inherited = (x for snapshot in self._inherited for x in snapshot.classes)
        return frozenset(self.attribute_names()), (*inherited, *classes)

    def given(self, path: str, host: Host) -> Any:
        """The symbol of a class or a function among the arguments."""
        function = host.value
        if isinstance(function, ParsedFunction | UserClass):
            return function
        if len(host.identity) < 2 or not function.__closure__:
            return self.constant(function, (path,))
        from kernelctl.frontend.source.methods import taking_captured

        try:
            return self.rewritten(function, host, partial(taking_captured, function))
        except CompileError as error:
            return uncompilable(error)

    def rewritten(self, function: FunctionType, key: Any, change: Any) -> ParsedFunction:
        """A helper with another tree, which `change` makes from its own."""
        if key not in self._functions:
            place = self._reader.same(function, Fetch.CODE).co_filename, id(function.__globals__)
            plain = parse_function(function, self._lines.get(place, Earlier()))
            parsed = ParsedFunction(plain.name, plain.text, change(plain.tree))
            self._fill(key, parsed, function, {})
        return self._functions[key]

    def kernel(self, code: "KernelCode") -> ParsedFunction:
        if code.pinned and not self._reader.adopt(code.pinned.guards.hidden):
            raise CompileError("it and its caller each read a large array of one name")
        if code.pinned:
            self._inherited.append(code.pinned)
            return code.pinned.function
        if (key := (code, self._dialect_for(code.function))) in self._functions:
            return self._functions[key]
        if isinstance(code.function, FunctionType):
            dialect_of(code.function).require_supported()
            self._reader.same(code.function, Fetch.CODE)
        outline = code.outline()
        self._lines[outline.file, id(code.function.__globals__)] = Earlier(code.lines, code.codes)
        parsed = ParsedFunction(outline.name, outline.text, outline.tree)
        parsed.declaration = declaration = outline.declaration
        self._fill(key, parsed, code.function, code.enclosing)
        assert declaration is not None
        for name in declaration.signature.dimensions:
            parsed.names.setdefault(name, Dimension.named(name))
        return parsed

    def helper(self, function: FunctionType) -> ParsedFunction:
        if (key := (function, self._dialect_for(function))) not in self._functions:
            dialect_of(function).require_supported()
            place = self._reader.same(function, Fetch.CODE).co_filename, id(function.__globals__)
            parsed = parse_function(function, self._lines.get(place, Earlier()))
            self._fill(key, parsed, function, {})
        return self._functions[key]

    def _dialect_for(self, function: Any) -> Dialect:
        return dialect_of(function).called_by(self._dialect)

    def constant(self, value: Any, path: Path = ()) -> Any:
        """The symbol of a value that no name can replace."""
        return self.symbol(self._reader.fixed(value, path), {})

    def _fill(
        self, key: Any, parsed: ParsedFunction, function: FunctionType, enclosing: dict[str, Any]
    ) -> None:
        parsed.dialect = self._dialect_for(function)
        outer, self._dialect = self._dialect, parsed.dialect
        try:
            self._copy_names(key, parsed, function, enclosing)
        finally:
            self._dialect = outer

    def _copy_names(
        self, key: Any, parsed: ParsedFunction, function: FunctionType, enclosing: dict[str, Any]
    ) -> None:
        parsed.function, code = function, function.__code__
        uses = _outer_uses(parsed)
        self._functions[key] = parsed
        imports = dict(imported_names(parsed.nodes))
        for name in uses:
            if name in imports:
                parsed.names[name] = self._imported(imports[name], uses[name])
                continue
            # Python keeps no cell for a name that only an annotation mentions.
            if name in enclosing and name not in (*code.co_names, *code.co_freevars):
                found = self._reader.fixed(enclosing[name], (code.co_qualname, name))
            else:
                found = self._look_up(function, name)
            if found.value is not MISSING:
                parsed.names[name] = self.symbol(found, uses[name])
        for name, value in self._defaults(function).items():
            parsed.defaults[name] = self.constant(value, (code.co_qualname, "default", name))

    def _imported(self, dotted: str, uses: Uses) -> Any:
        """What an import inside a function binds."""
        package, *members = dotted.split(".")
        if package not in ("kernelctl", "numba", *LIBRARIES):
            hint = f"import {package or 'it'} at the top of the file"
            return Namespace("an unknown module, imported inside the function", {}, hint)
        value = reduce(attribute, members, import_module(package))
        if value is MISSING:
            return Namespace(f"{dotted}, which does not exist", {}, "check its spelling")
        return self.symbol(self._reader.fixed(value, (dotted,)), uses)

    def _look_up(self, function: FunctionType, name: str) -> Read:
        reader, code, scope = self._reader, function.__code__, function.__globals__
        if frozen := frozen_scope(function, name):
            return reader.read(frozen, Fetch.KEY, name, (code.co_qualname, name))
        if name in code.co_freevars:
            cell = (function.__closure__ or ())[code.co_freevars.index(name)]
            found = reader.read(cell, Fetch.CELL, None, (code.co_qualname, name))
        else:
            resolve_lazy_import(scope, name)
            found = reader.read(scope, Fetch.KEY, name, (str(scope.get("__name__")), name))
            if found.value is MISSING:
                found.expect(Same(MISSING))
                # Few programs replace one of Python's own functions, and each guard takes time.
                if library_of(value := vars(builtins).get(name)) == Library(f"builtins.{name}"):
                    return reader.fixed(value, ())
                found = reader.read(vars(builtins), Fetch.KEY, name, ("builtins", name))
        if found.value is MISSING:
            found.expect(Same(MISSING))
        return found

    def _defaults(self, function: FunctionType) -> dict[str, Any]:
        reader, code = self._reader, function.__code__
        positional = code.co_varnames[: code.co_argcount]
        defaults: dict[str, Any] = {}
        if (values := reader.same(function, Fetch.DEFAULTS)) is not MISSING:
            defaults |= zip(reversed(positional), reversed(values), strict=False)
        names = code.co_varnames[code.co_argcount :][: code.co_kwonlyargcount]
        if names and (keywords := reader.same(function, Fetch.KEYWORD_DEFAULTS)) is not MISSING:
            defaults |= {name: reader.same(keywords, Fetch.KEY, name) for name in names}
        return {name: value for name, value in defaults.items() if value is not MISSING}

    def symbol(self, found: Read, uses: Uses) -> Any:
        if self._depth >= MAX_NESTING:
            found.expect(Same(found.value))
            return Namespace(f"nested more than {MAX_NESTING} levels deep")
        self._depth += 1
        try:
            return self._copy(found, uses)
        except CompileError as error:
            # It matters only if the kernel goes on to use the name.
            return uncompilable(error)
        finally:
            self._depth -= 1

    def _copy(self, found: Read, uses: Uses) -> Any:
        value, numpy = found.value, sys.modules.get("numpy")
        if numpy and isinstance(value, numpy.ndarray | numpy.generic):
            return self._from_numpy(found, isinstance(value, numpy.ndarray))
        if type(value) in (bool, complex) or (type(value) in (int, float) and not uses):
            return self._reader.number(found)
        if extension := extension_symbol(value):
            found.expect(Same(value))
            return extension
        if isinstance(value, Enum):
            found.expect(Same(value))
            return self._classes.member(value)
        is_value = isinstance(value, int | float | tuple) and (
            not uses or hasattr(value, "_fields")
        )
        if is_value and (refusal := value_refusal(type(value))):
            return Namespace(refusal[0], {}, refusal[1])
        if type(value) in (str, bytes):
            return self._reader.text(found)
        if isinstance(value, tuple) and (hasattr(value, "_fields") or not uses):
            return self._tuple(found)
        if base_of(type(value)):
            from kernelctl.frontend.source.containers import copy_container

            return copy_container(self._reader, found, self.given)
        if engine := engine_of(type(value)):
            return self._reader.generator(found, engine)
        if is_random(library := library_of(value)):
            found.expect(Same(value))
            return library
        if foreign.is_cached_function(value):
            found.expect(Same(value))
            parsed = self.rewritten(value.__wrapped__, value, lambda tree: tree)
            parsed.cache_size = (value.cache_parameters()["maxsize"],)
            return parsed
        callers = (parsed.function for parsed in self._functions.values())
        if (refusal := foreign.refusal(value, callers)) and not library_of(value):
            if not _is_any_instance(value):
                found.expect(Same(value))
            return Namespace(refusal[0], {}, refusal[1])
        if _may_be_users(value) and (own := self._classes.copy(found, uses)):
            return own
        if value is ... or type(value) in (range, slice, UnionType):
            found.expect(Same(value))
            return self._syntax_value(value)
        if _is_any_instance(value):
            return self._namespace(found, uses)
        found.expect(Same(value))
        if value is None or isinstance(value, Dimension | ScalarKind):
            return value
        if numpy and isinstance(value, numpy.dtype) and value.names is not None:
            if problem := record_problem(value):
                return Namespace(f"a dtype with {problem}", {}, "give each field its own numbers")
            self._reader.same(value, Fetch.ATTRIBUTE, "names")  # which can be assigned
            return RecordDtype(record_type(value))
        if numpy and isinstance(value, numpy.dtype):
            return Library(f"numpy.{value.name}")
        for plain in (int, float, str):
            if isinstance(value, plain) and not uses:
                return plain(value)
        if annotations.is_alias(value):
            return self.constant(attribute(value, "__value__"))
        if library := library_of(value):
            return library
        if isinstance(value, type) and issubclass(value, BaseException):
            self._reader.same(value, Fetch.ATTRIBUTE, "__mro__")
            return ExceptionClass(value)
        if mapped := mapped_of(value):
            if isinstance(mapped.function, ParsedFunction):  # it was unpickled
                return mapped
            function = self.constant(mapped.function)
            is_parsed = isinstance(function, ParsedFunction)
            return replace(mapped, function=function) if is_parsed else function  # type: ignore[type-var]
        if isinstance(attribute(value, "source"), KernelSource):
            return self.kernel(self._reader.same(value, Fetch.ATTRIBUTE, "source").code)
        if self._dialect.name == "numba" or _is_from_numba(value):
            from kernelctl.frontend.source.numba_objects import stand_in

            if (other := stand_in(value, self._dialect)) is not None:
                if isinstance(other, type) or (numpy and isinstance(other, numpy.dtype)):
                    return self.symbol(self._reader.fixed(other, found.guard.path), uses)
                return self.helper(other) if isinstance(other, FunctionType) else other
        if isinstance(value, FunctionType):
            return self.helper(value)
        return self._namespace(found, uses)

    def _syntax_value(self, value: Any) -> Any:
        """A range, a slice, `...`, or the classes of `int | None` as a tuple."""
        if type(value) is UnionType:
            return tuple(None if x is type(None) else self.constant(x) for x in value.__args__)
        parts = () if value is ... else (value.start, value.stop, value.step)
        is_plain = all(isinstance(x, int | None) for x in parts)
        return value if is_plain else Namespace("a slice whose bounds are not Python's integers")

    def _from_numpy(self, found: Read, is_array: bool) -> Any:
        value = found.value
        if is_array and (refusal := subclass_refusal(type(value))):
            return Namespace(f"not a plain array, but {refusal[0]}", {}, refusal[1])
        if not is_array and (refusal := value_refusal(type(value))):
            return Namespace(refusal[0], {}, refusal[1])
        if value.dtype.name not in BY_NUMPY_NAME:
            if is_array:
                self._reader.form(found)
            hint = "pass it as an argument" if value.dtype.names else None
            return Namespace(f"of type {value.dtype}", {}, hint)
        if not value.dtype.isnative and value.nbytes > MAX_TABLE_BYTES:
            self._reader.form(found)
            hint = f"convert it with .astype(np.{value.dtype.name})"
            return Namespace("a large array whose bytes are swapped", {}, hint)
        return self._reader.array(found) if is_array else self._reader.number(found)

    def _tuple(self, found: Read) -> Any:
        value = found.value
        if has_too_many_items(value, lambda x: x if isinstance(x, tuple) else ()):
            found.expect(Same(value))
            return Namespace(f"a tuple of over {MAX_TUPLE_ITEMS} items, too large to compile")
        items = tuple([self.symbol(item, {}) for item in self._reader.items(found)])
        if not hasattr(value, "_fields"):
            return items
        is_ours = type(value).__module__.partition(".")[0] == "kernelctl"
        cls = None if is_ours else self._classes.user_class(type(value))
        return Record.of(dict(zip(value._fields, items, strict=True)), cls)

    def _namespace(self, found: Read, uses: Uses) -> Namespace:
        is_built_in = isinstance(found.value, BuiltinFunctionType)
        kind = "built-in function" if is_built_in else type(found.value).__name__
        namespace = Namespace(f"{'an' if kind[0] in 'aeiouAEIOU' else 'a'} {kind}")
        for name in uses:
            member = self._reader.member(found, name)
            if member.value is MISSING:
                member.expect(Same(MISSING))
            else:
                namespace.members[name] = self.symbol(member, uses[name])
        return namespace


def _is_from_numba(value: Any) -> bool:
    homes = (str(type(value).__module__), str(attribute(value, "__module__")))
    return any("numba" in home for home in homes) or attribute(value, "py_func") is not MISSING


def _may_be_users(value: Any) -> bool:
    """A quick test, so that most kernels need nothing of classes.py."""
    if isinstance(value, type):
        return issubclass(value, Enum | tuple) or is_plain_class(value)
    if isinstance(value, FunctionType):
        return value.__module__ == "dataclasses"
    is_bound = isinstance(value, MethodType | partial)
    return is_bound or value is NotImplemented or is_plain_class(type(value))


def _shows_values(node: ast.AST) -> bool:
    if type(node) is ast.Constant:
        return type(node.value) is str and ("%s" in node.value or "%r" in node.value)
    name = node.id if type(node) is ast.Name else getattr(node, "attr", None)
    return type(node) is ast.JoinedStr or name in ("print", "str", "repr", "ascii", "format")


def _is_any_instance(value: Any) -> bool:
    """Whether another object of its type, with the same attributes, would do as well."""
    if isinstance(value, MethodType | BuiltinFunctionType):  # made anew each time that it is read
        return not isinstance(value.__self__, ModuleType | None)
    if callable(value) or annotations.is_alias(value) or isinstance(value, Mapped):
        return False
    is_type = type(value).__module__.partition(".")[0] in ("numpy", "numba")
    return not (
        is_type or isinstance(value, None | int | float | complex | str | Dimension | ModuleType)
    )


def _outer_uses(parsed: ParsedFunction) -> Uses:
    uses: Uses = {}
    for scope in parsed.all_scopes():
        hints = (
            annotations.unquoted(x.annotation) for x in scope.own_nodes if type(x) is ast.AnnAssign
        )
        for node in (*scope.own_nodes, *hints):
            path = []
            while type(node) is ast.Attribute:
                path.append(node.attr)
                node = node.value
            if type(node) is ast.Name and node.id not in scope.local_names:
                level = uses
                for name in (node.id, *reversed(path)):
                    level = level.setdefault(name, {})
    return uses


class KernelCode:
    """A Python function, or a `pinned` snapshot that nothing changes.

    Only `held` and `known_outline` may be called without the compiler's lock.
    """

    def __init__(self, pinned: Snapshot | None, function: Any = None) -> None:
        self.pinned = pinned
        self.function = function
        # Read now, because the file may be edited before the first call.
        self.lines = read_lines(function) if isinstance(function, FunctionType) else []
        self.codes = codes_of_today(function) if self.lines else ()
        self.enclosing: dict[str, Any] = {}  # locals that only annotations mention
        self.history = History()
        self.recent: tuple[Snapshot, ...] = ()  # the latest first
        self._outline: tuple[list[Any], ParsedFunction] | None = None
        self.base: KernelCode | None = None  # the kernel, if this is what `given` made of it
        self.hosts: Hosts = pinned.hosts if pinned else ()
        self._derived: dict[Hosts, KernelCode] = {}

    def given(self, hosts: Hosts) -> "KernelCode":
        """The kernel together with these classes and functions, which has its own snapshots."""
        if not hosts or hosts == self.hosts:
            return self
        if (code := self._derived.get(hosts)) is None:
            code = KernelCode(None)
            code.base, code.hosts = self, hosts
            self._derived = dict([*self._derived.items(), (hosts, code)][-_MOST_DERIVED:])
        return code

    def keeps(self, snapshot: Snapshot) -> bool:
        code = self._derived.get(snapshot.hosts, self)
        return snapshot in code.recent

    def held(self) -> tuple[Snapshot, Values] | None:
        """A snapshot that is true of the program now, with the values of its guards."""
        for snapshot in (self.pinned,) if self.pinned else self.recent:
            if (values := snapshot.guards.read()) is not None:
                return snapshot, values
        return None

    def today(self) -> tuple[Snapshot, Values]:
        """Like `held`, and takes a new snapshot if it must."""
        snapshot, values = self.held() or take_snapshot(self, Reader(self.history))
        others = (other for other in self.recent if other is not snapshot)
        self.recent = (snapshot, *others)[:_MOST_RECENT]
        return snapshot, values

    def forget(self, snapshot: Snapshot) -> None:
        """For one that the history has outdated, though its guards may hold."""
        self.recent = tuple(other for other in self.recent if other is not snapshot)

    def fixed(self) -> Snapshot:
        """Today's snapshot, with a copy of every value, and nothing of the program."""
        if self.pinned:
            return self.pinned
        if (snapshot := self.today()[0]).guards.hidden:
            return take_snapshot(self, Reader())[0]
        return snapshot.with_guards(Guards())

    def known_outline(self) -> ParsedFunction | None:
        if self.pinned or self._outline is None:
            return self.pinned.function if self.pinned else None
        before, outline = self._outline
        parts = _parts(self.function)
        is_current = len(parts) == len(before) and all(map(is_, parts, before))
        return outline if is_current else None

    def outline(self) -> ParsedFunction:
        """The kernel with its declaration, but perhaps without its outer names."""
        if not (parsed := self.known_outline()):
            parsed = parse_function(self.function, Earlier(self.lines, self.codes))
            parsed.declaration = declare(parsed, self.function, self.enclosing)
            self._outline = _parts(self.function), parsed
        return parsed

    def __reduce__(self) -> tuple[Any, ...]:
        return KernelCode, (self.fixed(),), {"lines": self.lines}


def _parts(function: FunctionType) -> list[Any]:
    """What a declaration depends on that can be replaced in place, as %autoreload does."""
    keywords = function.__kwdefaults__ or {}
    return [function.__code__, function.__defaults__, *keywords, *keywords.values()]
