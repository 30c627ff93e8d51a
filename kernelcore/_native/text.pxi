# Lines of the form "label index:value index:value", as in LIBSVM's data files and models.
# This code is in the binding because CPython's conversions of numbers are exact and ignore the
# locale, and the C++ libraries of older systems have none that do both.

from cpython.conversion cimport PyOS_double_to_string, PyOS_string_to_double
from cpython.mem cimport PyMem_Free
from libc.math cimport NAN, fabs, floor, isfinite
from libc.stdint cimport int32_t, int64_t
from libc.string cimport strlen

# Integers of this many digits, and the powers of ten up to there, are exact in float64.
cdef enum:
    EXACT_DIGITS = 15
    MAX_INDEX = 2147483647
    MAX_FIELD_LENGTH = 40  # an index, a colon, a number of 17 digits and a space


cdef inline bint is_digit(char c) noexcept:
    return c'0' <= c <= c'9'


cdef inline bint is_blank(char c) noexcept:
    return c == c' ' or c == c'\t' or c == c'\v' or c == c'\f'


cdef inline bint ends_row(char c) noexcept:
    return c == c'\n' or c == c'#'


cdef inline const char* skip_blanks(const char* p) noexcept:
    while is_blank(p[0]):
        p += 1
    return p


cdef inline const char* read_number(const char* start, double* value) except NULL:
    """Returns the end of the number at `start`. The value is NaN unless it is a whole field."""
    cdef const char* p = start + (start[0] == c'-' or start[0] == c'+')
    cdef double digits = 0, scale = 1
    cdef Index count = 0
    while is_digit(p[0]):
        digits, count, p = 10 * digits + (p[0] - c'0'), count + 1, p + 1
    if p[0] == c'.':
        p += 1
        while is_digit(p[0]):
            digits, scale, count, p = 10 * digits + (p[0] - c'0'), 10 * scale, count + 1, p + 1
    if count == 0:
        value[0] = NAN
    elif count <= EXACT_DIGITS and p[0] != c'e' and p[0] != c'E':
        # Both operands are exact, so the quotient is correctly rounded (Clinger, 1990).
        value[0] = (-digits if start[0] == c'-' else digits) / scale
    else:
        value[0] = PyOS_string_to_double(start, <char**>&p, NULL)
    if not (is_blank(p[0]) or ends_row(p[0])):
        value[0] = NAN
    return p


cdef const char* read_non_finite(const char* start, double* value) except NULL:
    """Returns the end of a field that spells NaN or an infinity, or `start` for any other field."""
    cdef const char* p = start
    while not (is_blank(p[0]) or ends_row(p[0])):
        p += 1
    cdef bytes field = start[:p - start]
    cdef Index n_signs = start[0] == c'-' or start[0] == c'+'
    if field[n_signs:].lower() not in (b"nan", b"inf", b"infinity"):
        return start
    value[0] = float(field)
    return p


def parse_rows(bytes text, Index n_leading, str leading_name):
    """Returns the leading numbers, the three arrays of CSR, and the position of each row's line.

    Blank lines and comments are skipped. Only a leading number may be "nan" or "inf". The arguments
    of the ValueError for a bad line are what is wrong with it, and its position.
    """
    if not text.endswith(b"\n"):
        text += b"\n"
    cdef Index n_lines = text.count(b"\n"), max_entries = text.count(b":")
    leading = np.empty(min(n_lines * n_leading, len(text)))
    starts, lines = np.zeros(n_lines + 1, np.intp), np.empty(n_lines, np.intp)
    indices, values = np.empty(max_entries, np.int32), np.empty(max_entries)
    cdef double* leading_out = doubles(leading)
    cdef Index* starts_out = <Index*>address(starts, np.intp)
    cdef Index* lines_out = <Index*>address(lines, np.intp)
    cdef int32_t* indices_out = <int32_t*>address(indices, np.int32)
    cdef double* values_out = doubles(values)

    cdef const char* p = text
    cdef const char* end
    cdef Index line, k, rows = 0, entries = 0
    cdef int64_t index, previous
    for line in range(n_lines):
        p = skip_blanks(p)
        if not ends_row(p[0]):
            for k in range(rows * n_leading, (rows + 1) * n_leading):
                end = read_number(p, leading_out + k)
                if not isfinite(leading_out[k]):
                    end = read_non_finite(p, leading_out + k)
                if end == p:
                    raise ValueError(f"expected {leading_name}, then index:value pairs", line)
                p = skip_blanks(end)
            previous = -1
            while not ends_row(p[0]):
                index = 0 if is_digit(p[0]) else -1
                while is_digit(p[0]) and index <= MAX_INDEX:
                    index, p = 10 * index + (p[0] - c'0'), p + 1
                p = skip_blanks(p)
                if index > MAX_INDEX:
                    raise ValueError("a feature index must be below 2^31", line)
                if index < 0 or p[0] != c':':
                    place = f"feature {previous}" if previous >= 0 else leading_name
                    raise ValueError(f"expected index:value after {place}", line)
                if index <= previous:
                    raise ValueError(f"indices must rise, but {index} follows {previous}", line)
                p = skip_blanks(read_number(skip_blanks(p + 1), values_out + entries))
                if not isfinite(values_out[entries]):
                    raise ValueError(f"feature {index} is not a finite number", line)
                indices_out[entries], previous = <int32_t>index, index
                entries += 1
            lines_out[rows], starts_out[rows + 1] = line, entries
            rows += 1
        while p[0] != c'\n':
            p += 1
        p += 1
    leading = leading[:rows * n_leading].reshape(rows, n_leading)
    return leading, starts[:rows + 1], indices[:entries], values[:entries], lines[:rows]


cdef inline char* write_integer(char* out, int64_t value) noexcept:
    if value < 0:
        out[0], value = c'-', -value
        out += 1
    cdef int64_t rest = value
    while rest >= 10:
        rest, out = rest // 10, out + 1
    cdef char* end = out + 1
    while value >= 10:
        out[0] = c'0' + value % 10
        value, out = value // 10, out - 1
    out[0] = c'0' + value
    return end


cdef inline char* write_number(char* out, double value, int digits) except NULL:
    """Writes a number as printf's %g does, or as repr does if `digits` is 0, and then a space."""
    cdef char* text
    cdef size_t length
    if fabs(value) < 1e6 and value == floor(value):
        out = write_integer(out, <int64_t>value)
    else:
        text = PyOS_double_to_string(value, c'g' if digits else c'r', digits, 0, NULL)
        length = strlen(text)
        memcpy(out, text, length)
        PyMem_Free(text)
        out += length
    out[0] = c' '
    return out + 1


def format_rows(leading, starts, indices, values, int leading_digits, int value_digits):
    """Returns the lines of the rows. The significant digits are 6 to 17, or 0 for all needed."""
    leading, values = as_contiguous(leading, FLOAT64), as_contiguous(values, FLOAT64)
    indices = as_contiguous(indices, np.int32)
    cdef IndexArray bounds = offsets(starts, min(indices.size, values.size))
    cdef Index row, k, n_rows = bounds.size - 1, n_leading = leading.shape[1]
    if leading.shape != (n_rows, n_leading) or max(leading_digits, value_digits) > 17:
        raise ValueError("Each row needs its leading numbers, and at most 17 digits are written.")
    buffer = np.empty((leading.size + values.size) * MAX_FIELD_LENGTH + n_rows, np.uint8)
    cdef char* first = <char*>address(buffer, np.uint8)
    cdef char* out = first
    cdef const Index* bound = bounds.span.data()
    cdef const double* leading_in = doubles(leading)
    cdef const int32_t* indices_in = <int32_t*>address(indices, np.int32)
    cdef const double* values_in = doubles(values)
    for row in range(n_rows):
        for k in range(row * n_leading, (row + 1) * n_leading):
            out = write_number(out, leading_in[k], leading_digits)
        for k in range(bound[row], bound[row + 1]):
            out = write_integer(out, indices_in[k])
            out[0] = c':'
            out = write_number(out + 1, values_in[k], value_digits)
        out[0] = c'\n'
        out += 1
    return first[:out - first]
