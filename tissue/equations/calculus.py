"""The slope of an expression, as an expression."""

from tissue.equations.expression import Call, Expression, add, divide, is_condition, multiply, subtract


def derivative(expression: Expression, name: str) -> Expression:
    if not isinstance(expression, Call):
        return int(expression == name)
    slopes = [derivative(argument, name) for argument in expression.arguments]
    if is_condition(expression) or all(slope == 0 for slope in slopes):
        return 0
    a, b, da, db = expression.arguments[0], expression.arguments[-1], slopes[0], slopes[-1]
    match expression.operator:
        case "+":
            return add(da, db)
        case "-":
            return subtract(da, db)
        case "*":
            return add(multiply(da, b), multiply(a, db))
        case "/":
            return divide(subtract(da, multiply(expression, db)), b)
        case "**":
            lower = Call("**", (a, b - 1 if isinstance(b, int) else subtract(b, 1)))
            return add(
                multiply(multiply(b, lower), da), multiply(multiply(expression, Call("log", (a,))), db)
            )
        case "min":
            return Call("if_less", (a, b, da, db))
        case "max":
            return Call("if_less", (a, b, db, da))
        case "where":
            return Call("where", (a, slopes[1], db))
        case "floor" | "gamma":  # gamma is only taken of whole numbers
            return 0
    square = multiply(a, a)
    outer: dict[str, Expression] = {
        "exp": expression,
        "log": divide(1, a),
        "sqrt": divide(1, multiply(2, expression)),
        "tanh": subtract(1, multiply(expression, expression)),
        "sin": Call("cos", (a,)),
        "cos": subtract(0, Call("sin", (a,))),
        "abs": Call("if_less", (a, 0, -1, 1)),
        "tan": add(1, multiply(expression, expression)),
        "sinh": Call("cosh", (a,)),
        "cosh": Call("sinh", (a,)),
        "asin": divide(1, Call("sqrt", (subtract(1, square),))),
        "acos": divide(-1, Call("sqrt", (subtract(1, square),))),
        "atan": divide(1, add(1, square)),
        "asinh": divide(1, Call("sqrt", (add(square, 1),))),
        "acosh": divide(1, Call("sqrt", (subtract(square, 1),))),
        "atanh": divide(1, subtract(1, square)),
    }
    return multiply(outer[expression.operator], da)
