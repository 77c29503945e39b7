"""The name that a programmer gave a type or method, from the one that the compiler and runtime print."""

import re

_LONGEST = 1000
# Arity, a method's type arguments, and the mark of a type that is local to its file.
_DECORATION = re.compile(r"`\d++|\[.*|<\w++>F[0-9A-F]++__")
_TYPE_ARGUMENTS = re.compile(r"(?<=\w)<[^<>]*+>")  # of an interface that is implemented explicitly
_DEEPEST_ARGUMENTS = 5
# C# puts the method that holds a lambda, local function or state machine in angle brackets.
_HOLDER = re.compile(r"<([^<>]++)>")
_VISUAL_BASIC_HOLDER = re.compile(r"VB\$StateMachine_\d++_(\w++).*")
_OTHER_CLOSURE = re.compile(r"(?:@|\._Closure\$|\._Lambda\$).*")  # F# and Visual Basic
# A character beyond U+FFFF would take two places in a column of SQL Server's.
_WORD = re.compile(r"[^\W\U00010000-\U0010ffff]++")


def source_name(printed: str) -> str:
    """Only dotted identifiers. `Shop.Cart.<>c__DisplayClass3_0.<<Pay>b__0>d.MoveNext` is `Shop.Cart.Pay`."""
    name = _DECORATION.sub("", printed[:_LONGEST])
    if "<" in name:
        for _level in range(_DEEPEST_ARGUMENTS):
            name = _TYPE_ARGUMENTS.sub("", name)
        holder = _HOLDER.search(name)
        name = f"{name.partition('<')[0]}.{holder[1] if holder else ''}"
    name = _OTHER_CLOSURE.sub("", _VISUAL_BASIC_HOLDER.sub(r"\1", name))
    return ".".join(filter(str.isidentifier, _WORD.findall(name)))
