"""Turns LaTeX into plain text, leaving marks where formulas and boxes were."""

import re
import unicodedata

# Control characters, which `markup.simplify` first removes from the reply.
DISPLAY, INLINE, BOX_OPEN, BOX_CLOSE, _MONEY = "\x01", "\x02", "\x03", "\x04", "\x05"

_GREEK = "alpha beta gamma delta epsilon zeta eta theta iota kappa mu nu xi pi rho sigma tau phi chi psi omega"
_SIGNS = (
    "times× cdot· div÷ pm± mp∓ ast* le≤ leq≤ ge≥ geq≥ ne≠ neq≠ lt< gt> approx≈ sim~ equiv≡ cong≅ propto∝ to→ "
    "rightarrow→ longrightarrow→ leftarrow← Rightarrow⇒ Longrightarrow⇒ implies⇒ iff⇔ Leftrightarrow⇔ therefore∴ "
    "infty∞ circ° degree° angle∠ triangle△ perp⊥ parallel∥ in∈ notin∉ subset⊂ subseteq⊆ cup∪ cap∩ sum∑ prod∏ int∫ "
    "sqrt√ dots… ldots… cdots… lfloor⌊ rfloor⌋ lceil⌈ rceil⌉ mid| vert| lvert| rvert| lambdaλ checkmark✓ euro€ pounds£ "
    "emptyset∅ varnothing∅ leqslant≤ geqslant≥ langle( rangle) lbrace{ rbrace}"
)
_LAYOUT = (
    "left right big Big bigl bigr Bigl Bigr bigg Bigg biggl biggr displaystyle textstyle limits hline nonumber "
    "rm bf it boxed fbox"
)
_FUNCTIONS = ["sin", "cos", "tan", "log", "ln", "exp"]
_SYMBOLS = {
    **{"\\" + name: unicodedata.lookup(f"greek small letter {name}") for name in _GREEK.split()},
    **{"\\" + name.title(): unicodedata.lookup(f"greek capital letter {name}") for name in _GREEK.split()},
    **{"\\" + entry[:-1]: entry[-1] for entry in _SIGNS.split()},
    **{"\\" + name: "" for name in [*_LAYOUT.split(), "!", "[", "]"]},
    **{"\\" + name: " " for name in ["quad", "qquad", ",", ";", ":", " "]},
    **{"\\" + name: " " + name for name in _FUNCTIONS},
    "\\\\": "; ",
    "\\bmod": " mod ",
    "\\*": "*",
}

# What stands before and after a command's argument. Any other command leaves just its argument.
_AROUND = {
    "\\boxed": (BOX_OPEN, BOX_CLOSE),
    "\\fbox": (BOX_OPEN, BOX_CLOSE),
    "\\pmod": (" (mod ", ")"),
    **{
        "\\" + entry[:-1]: ("", entry[-1])
        for entry in ("vec\u20d7", "hat\u0302", "bar\u0304", "dot\u0307", "ddot\u0308")
    },
    **{"\\" + name: (name + "(", ")") for name in _FUNCTIONS},
}
# For a command with two arguments: what stands before, between and after them.
_PAIRS = {
    **dict.fromkeys(["\\frac", "\\dfrac", "\\tfrac", "\\cfrac"], ("", "/", "")),
    **dict.fromkeys(["\\binom", "\\dbinom"], ("C(", ", ", ")")),
}
_TIGHT = {"^": "^", "_": "_", "\\sqrt": "√", "\\radicand": ""}

_TOKEN = re.compile(r"(\\[a-zA-Z]++\{?|\\.|\^\{|_\{|\}\{?|\{)")
_ATOM = re.compile(r" *-?[√\x05]?[\w.,]*+ *")
_PRODUCT = re.compile(r" *-?[\d.]++[^\W\d]")
_TEXT = re.compile(r"\\text\{([^{}]*+)\}")
_SHORT_FRACTION = re.compile(r"frac ?(\d|\{[^{}]*+\}) ?(\d|\{[^{}]*+\})")
_ROW_GAP = re.compile(r"\\\\\[[\d.]++[a-z]{2}\]")
_INVISIBLE = re.compile(r"\\(?:[hv]space|phantom|color|textcolor|label|tag|cline)\*?\{[^{}]*+\}")
_ENVIRONMENT = re.compile(r"\\(begin|end)\{([a-zA-Z]++)\*?\}(?:\{[lcr| ]++\})?")
_ALIGNMENT = re.compile(r"&(?<!\\&)(?:(?<![A-Z]&)|(?![A-Z]))")  # Not the sign in "M&M".
_MATRIX = re.compile(r"\\begin\{[pb]matrix\}((?:[^\\]|\\\\|\\(?!begin|end))*+)\\end\{[pb]matrix\}")
_NTH_ROOT = re.compile(r"\\sqrt(\[\w\])\{")
_REPEATING = re.compile(r"(\.\d{0,9})\\(?:overline|bar)\{(\d++)\}")
_DECIMAL_COMMA = re.compile(r"\{,\}(?=\d\d?(?![\d{]))")
_DISPLAYED = {"align", "equation", "gather", "eqnarray"}
_THIN_THOUSANDS = re.compile(r"\\[,;! ](?<=\d..)(?=\d{3}(?!\d))")
# A dollar that opens maths hugs it, and the one that closes it comes before no digit. Other dollars are money.
_DOLLAR_MATHS = re.compile(
    r"\$(?<![\w$]\$)(?:(?=\S)([^$\n]++)(?<![\s(=+*/×–-])\$(?!\.?\d)"
    r"| (?=[a-zA-Z] \$|[^$\n]*?[\\=^])([^$\n]++)(?<= )\$(?! ?\d))"
)
_MONEY_AND_WORDS = re.compile(r"\d[^\\]*? [a-z]{3}")


def latex_to_text(text: str) -> str:
    """Return `text` without LaTeX. A displayed formula takes one line, and formulas start with their mark."""
    if "\\" in text:
        text = _ROW_GAP.sub(r"\\\\", text).replace("\\\\[", "\\\\ [") if "\\\\[" in text else text
        text = text.replace("\\$", _MONEY)
        if "\\begin" in text:
            text = _ENVIRONMENT.sub(_replace_environment, _MATRIX.sub(_replace_matrix, text))
        if "\\[" in text:
            first, *rest = text.split("\\[")
            text = first + "".join([_display(*piece.partition("\\]")) for piece in rest])
    if "$" in text:
        if "$$" in text:
            pieces = text.split("$$")
            pieces[1:-1:2] = [_display(formula, "$$", "") for formula in pieces[1:-1:2]]
            text = "".join(pieces)
        text = _DOLLAR_MATHS.sub(_replace_dollars, text)
    if "{" in text:
        text = _DECIMAL_COMMA.sub(".", text).replace("{,}", ",").replace("{:}", ":").replace("{.}", ".")
    if "\\" in text or "^{" in text or "_{" in text:
        text = _replace_commands(text)
    return text.replace(_MONEY, "$")


def _replace_matrix(match: re.Match[str]) -> str:
    rows = [", ".join(map(str.strip, row.split("&"))) for row in match[1].split("\\\\") if row.strip()]
    return f"[{'; '.join(rows)}]"


def _replace_environment(match: re.Match[str]) -> str:
    if match[2] not in _DISPLAYED:
        return " "
    return "\\[" if match[1] == "begin" else "\\]"


def _display(formula: str, closer: str, after: str) -> str:
    if not closer:
        return formula
    if "&" in formula:
        formula = _ALIGNMENT.sub(" ", formula)
    return DISPLAY + " ".join(formula.split()).replace("$", _MONEY) + after


def _replace_dollars(match: re.Match[str]) -> str:
    formula = match[1] or match[2]
    if "\\" not in formula and _MONEY_AND_WORDS.match(formula):
        return match[0]
    return INLINE + formula.strip()


def _replace_commands(text: str) -> str:
    # The commonest commands go first, in bulk, so that few tokens reach the loop.
    text = text.replace("\\( ", INLINE).replace("\\(", INLINE).replace(" \\)", "").replace("\\)", "")
    text = "".join(_TEXT.split(text.replace("\\times", "×")))
    if "\\" not in text and "{" not in text:
        return text
    text = _THIN_THOUSANDS.sub(",", _INVISIBLE.sub("", text.replace(",\\! ", ",").replace(",\\!", ",")))
    if "sqrt[" in text or "overline" in text or "\\bar" in text:
        text = _REPEATING.sub(r"\1(\2)", _NTH_ROOT.sub(r"√\1\\radicand{", text))
    text = text.replace("^\\circ", "°").replace("^{\\circ}", "°").replace("\\right.", "")
    if "frac" in text:
        text = _SHORT_FRACTION.sub(_brace_fraction, text)
    return _replace_tokens(_TOKEN.split(text))


def _brace_fraction(match: re.Match[str]) -> str:
    return f"frac{{{match[1].strip('{}')}}}{{{match[2].strip('{}')}}}"


def _replace_tokens(parts: list[str]) -> str:
    """Rewrite the odd entries of `parts` in place, so that nesting costs no copying."""
    groups: list[tuple[int, str, str]] = []  # Each open group's place, command and closing text.
    for place in range(1, len(parts), 2):
        token = parts[place]
        if token[0] == "}":
            if groups:
                _close_group(parts, place, groups)
        elif token[-1] != "{" or token == "\\{":
            parts[place] = _SYMBOLS.get(token, token[1:])
        elif (command := token[:-1]) in _PAIRS:
            # The space keeps the 3 of a mixed number apart from its 1/2.
            parts[place] = " " * parts[place - 1][-1:].isdigit() + _PAIRS[command][0]
            groups.append((place, command, ""))
        elif command in _TIGHT:
            parts[place] = _TIGHT[command]
            groups.append((place, "^", ""))
        elif command or groups or not parts[place + 1]:
            parts[place], closing = _AROUND.get(command) or (_SYMBOLS.get(command, ""), "")
            groups.append((place, "", closing))
        else:
            groups.append((place, "", "}"))  # Braces in prose are text.
    return "".join(parts)


def _close_group(parts: list[str], place: int, groups: list[tuple[int, str, str]]) -> None:
    start, command, closing = groups.pop()
    opens_next = parts[place] == "}{"
    between = ""
    if opens_next and command in _PAIRS:
        _, between, after = _PAIRS[command]
        groups.append((place, "^" if between == "/" else "", after))
    elif opens_next:
        groups.append((place, "", ""))
    if command and between != ", " and (place - start > 6 or _needs_brackets(parts[start + 1 : place], between)):
        parts[start] += "("
        closing = ")" + closing
    elif command and parts[start].endswith("/") and parts[place + 1][:1].isalnum():
        closing = " "  # Keeps the x of "1/4 x" out of the denominator.
    elif command and not between and parts[place - 1][-1:].isalpha() and _opens_factor(parts, place + 1):
        closing = " "  # And the y of "√x y" out of the root.
    parts[place] = closing + between


def _opens_factor(parts: list[str], place: int) -> bool:
    return parts[place][:1].isalpha() or (not parts[place] and "frac" in "".join(parts[place + 1 : place + 2]))


def _needs_brackets(parts: list[str], between: str) -> bool:
    """2x/3 reads rightly without them, and 1/2x or x^2n does not."""
    group = "".join(parts)
    return not _ATOM.fullmatch(group) or (between != "/" and bool(_PRODUCT.match(group)))
