"""Prints the schemas of ONNX's operators and of onnxruntime's own, as JSON."""

import json

import onnx
from onnxruntime.capi._pybind_state import get_all_operator_schema


def default_of(proto):
    if proto.type == onnx.AttributeProto.UNDEFINED:
        return None
    value = onnx.helper.get_attribute_value(proto)
    if isinstance(value, bytes):
        return value.decode()
    return value if isinstance(value, int | float) else None


def describe_attribute(attribute):
    default = onnx.AttributeProto.FromString(attribute._default_value)
    return {"type": attribute.type.name, "required": attribute.required, "default": default_of(default)}


def describe_parameter(parameter):
    return {
        # Parameters of one group have one type. The two packages spell this property differently.
        "group": getattr(parameter, "type_str", None) or parameter.typeStr,
        "option": parameter.option.name,
        "types": sorted(parameter.types),
    }


def describe(schema):
    return {
        "op": f"{schema.domain}.{schema.name}" if schema.domain else schema.name,
        "domain": schema.domain,
        "since": schema.since_version,
        "deprecated": schema.deprecated,
        "attributes": {name: describe_attribute(attribute) for name, attribute in schema.attributes.items()},
        "inputs": [describe_parameter(parameter) for parameter in schema.inputs],
        "outputs": [describe_parameter(parameter) for parameter in schema.outputs],
    }


schemas = onnx.defs.get_all_schemas_with_history()
standard = {schema.name for schema in schemas if not schema.domain}
# onnxruntime has some operators of its own in the default domain too, most of them dropped by ONNX.
own = [
    schema
    for schema in get_all_operator_schema()
    if schema.domain == "com.microsoft" or (not schema.domain and schema.name not in standard)
]
described = [describe(schema) | {"standard": True} for schema in schemas] + [
    describe(schema) for schema in own
]
print(json.dumps(sorted(described, key=lambda schema: (schema["op"], schema["since"]))))
