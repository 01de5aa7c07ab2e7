from rest_framework.exceptions import APIException
from rest_framework.renderers import JSONRenderer
from rest_framework.response import Response


class Envelope(JSONRenderer):
    media_type = "application/vnd.awkward+json"

    def render(self, data, *args):
        return super().render({"envelope": data}, *args)


def always_200(error, context):
    return Response({"problem": str(error)}) if isinstance(error, APIException) else None
