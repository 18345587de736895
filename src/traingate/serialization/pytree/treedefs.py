"""Between JAX's tree definitions and the codec, through JAX's public API alone."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from traingate.serialization.pytree.codec import Node, NodeKind, check_depth, decode, encode
from traingate.serialization.pytree.registry import make_node, read_custom


def serialize_pytreedef(treedef: Any) -> dict[str, Any]:
    """Return a mapping, ready for JSON, that equals what JAX's function of this name returns."""
    if not isinstance(treedef, tree_util().PyTreeDef):
        raise TypeError(f"Expected a PyTreeDef, not {type(treedef).__name__}; pass jax.tree.structure(tree).")
    return encode(_node_of(treedef, depth=0))


def deserialize_pytreedef(mapping: Mapping[str, Any]) -> Any:
    """Return the PyTreeDef that `serialize_pytreedef` stored.

    Damaged input, and an unregistered node, raise ValueError.
    """
    return _treedef_of(decode(mapping))


def tree_util() -> Any:
    try:
        import jax.tree_util
    except ImportError as error:
        raise ImportError("Tree definitions need JAX: pip install 'traingate[jax]'.") from error
    return jax.tree_util


def assemble(node_data: tuple[type, Any] | None, children: list[Any]) -> Any:
    """Build a definition without instances, whose constructors might reject a stand-in for a leaf."""
    util = tree_util()
    build = getattr(util.PyTreeDef, "from_node_data_and_children", None)
    build = build or getattr(util.PyTreeDef, "make_from_node_data_and_children", None)  # An older name.
    if build is None:
        raise ImportError("This JAX cannot build a tree definition: pip install 'jax>=0.8'.")
    try:
        return build(util.default_registry, node_data, children)
    except RuntimeError as error:
        raise ValueError(
            f"JAX does not know {node_data and node_data[0]} as a node; "
            "register it with jax.tree_util.register_pytree_node too."
        ) from error


def _node_of(treedef: Any, depth: int) -> Node:
    check_depth(depth)
    if (node_data := treedef.node_data()) is None:
        return Node(NodeKind.LEAF)
    return make_node(node_data[0], node_data[1], [_node_of(child, depth + 1) for child in treedef.children()])


def _treedef_of(node: Node) -> Any:
    children = [_treedef_of(child) for child in node.children]
    if node.kind is not NodeKind.CUSTOM:
        node_data: dict[NodeKind, Any] = {
            NodeKind.LEAF: None,
            NodeKind.NONE: (type(None), None),
            NodeKind.TUPLE: (tuple, None),
            NodeKind.LIST: (list, None),
            NodeKind.DICT: (dict, list(node.keys)),
        }
        return assemble(node_data[node.kind], children)
    registration, auxdata = read_custom(node)
    if registration.from_children is None:
        return assemble((registration.nodetype, auxdata), children)
    stand_ins = [child.unflatten([0.0] * child.num_leaves) for child in children]
    return tree_util().tree_structure(registration.from_children(auxdata, stand_ins))
