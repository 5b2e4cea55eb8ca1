"""GitHub's ways of saying no."""

BODY_LIMIT = 65_536


class Refusal(Exception):
    def __init__(self, status, message, *, errors=None, headers=None):
        super().__init__(f"{status} {message} {errors or ''}".strip())
        self.status = status
        self.headers = headers or {}
        self.body = {"message": message, "documentation_url": "https://docs.github.com/rest"}
        if errors:
            self.body["errors"] = errors


def found(thing):
    if thing is None:
        raise Refusal(404, "Not Found")
    return thing


def forbidden():
    return Refusal(403, "Resource not accessible by integration")


def invalid(resource, field, message):
    error = {"resource": resource, "code": "custom", "field": field, "message": message}
    return Refusal(422, "Validation Failed", errors=[error])


def unprocessable(message):
    """The review endpoints give their errors as plain strings."""
    return Refusal(422, "Unprocessable Entity", errors=[message])


def malformed(message):
    return Refusal(422, f"Invalid request.\n\n{message}")


def require(fields, *names):
    for name in names:
        if fields.get(name) is None:
            raise malformed(f'"{name}" wasn\'t supplied.')


def checked_body(body, resource):
    if not body.strip():
        raise invalid(resource, "body", "Body cannot be blank")
    if len(body) > BODY_LIMIT:
        raise invalid(resource, "body", f"Body is too long (maximum is {BODY_LIMIT} characters)")
    return body
