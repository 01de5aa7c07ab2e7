POLICY = "default-src 'self'; object-src 'none'; base-uri 'none'; form-action 'self'"


def strict_policy(get_response):
    """The content security policy that our pages must work under: nothing inline, no CDN."""

    def respond(request):
        response = get_response(request)
        if "/api/" not in request.path:
            response["Content-Security-Policy"] = POLICY
        return response

    return respond
