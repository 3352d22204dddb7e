"""The airway tree as a graph of centrelines, with generations and the names of its first branches."""

from dataclasses import dataclass, field

import numpy as np

from emphysema_node.analysis.volume import Floats

# A twig counts as a branch if it is this long, and reaches this far out of its parent's lumen.
SHORTEST_MM = 3.5
CLEAR_OF_PARENT = 1.2
# A limb is a lobar bronchus only if it feeds this much tree; less is a stub or a diverticulum.
LOBAR_TREE_MM = 20
# A link shorter than this share of its own width is part of one division into three.
SHORTEST_LINK = 0.5
LONGEST_RIGHT_MAIN_MM = 40


@dataclass(eq=False)
class Node:
    """One step along an airway: its centre as z, y and x in mm, and the radius of a circle of its area."""

    centre_mm: Floats
    radius_mm: float
    children: list[Node] = field(default_factory=list)


@dataclass(eq=False)
class Branch:
    """From one division to the next. The trachea is generation 0."""

    points_mm: Floats
    radius_mm: float
    children: list[Branch]
    generation: int = 0
    name: str = ""

    @property
    def length_mm(self) -> float:
        return float(np.linalg.norm(np.diff(self.points_mm, axis=0), axis=1).sum())

    def subtree(self) -> list[Branch]:
        found = [self]
        for branch in found:
            found += branch.children
        return found

    @property
    def reach_mm(self) -> Floats:
        """The centre of all that it feeds."""
        return np.asarray(np.concatenate([branch.points_mm for branch in self.subtree()]).mean(axis=0))


def tree_of(trachea: list[Node], limbs: list[Node], *, at_carina: bool) -> Branch:
    """`trachea` runs down to the first division, and `limbs` leave it, the right one first.

    With a main bronchus blocked or removed, that is not the carina: the trunk then takes in the other main bronchus.
    """
    trunk = _branch(trachea, [_followed(trachea[-1], limb) for limb in limbs])
    for branch in trunk.subtree():
        for child in branch.children:
            child.generation = branch.generation + 1 + (branch is trunk and not at_carina)
    if at_carina:
        right, left = trunk.children
        trunk.name, right.name, left.name = "trachea", "right_main", "left_main"
        _name_right(right)
        _name_left(left)
    return trunk


def _followed(parent: Node, first: Node) -> Branch:
    path = [parent, first]
    while len(onward := _real_limbs(path[-1])) == 1:
        path.append(onward[0])
    children = []
    for child in (_followed(path[-1], limb) for limb in onward):
        if child.children and child.length_mm < SHORTEST_LINK * 2 * child.radius_mm:
            children += child.children
        else:
            children.append(child)
    return _branch(path, children)


def _real_limbs(node: Node) -> list[Node]:
    """A wave also splits round a speck of noise, or into a corner of its own lumen."""
    if len(node.children) < 2:
        return node.children
    reach = [_farthest_mm(child, node.centre_mm) for child in node.children]
    least = min(max(reach), max(SHORTEST_MM, CLEAR_OF_PARENT * node.radius_mm + 2))
    return [child for child, far in zip(node.children, reach, strict=True) if far >= least]


def _farthest_mm(start: Node, origin: Floats) -> float:
    nodes = [start]
    for node in nodes:
        if len(nodes) < 40:
            nodes += node.children
    return float(np.linalg.norm(np.array([node.centre_mm for node in nodes]) - origin, axis=1).max())


def _branch(path: list[Node], children: list[Branch]) -> Branch:
    points = np.array([node.centre_mm for node in path])
    # The centres of thin fronts zigzag between voxels.
    points[1:-1] = (points[:-2] + 2 * points[1:-1] + points[2:]) / 4
    return Branch(points, float(np.median([node.radius_mm for node in path[len(path) > 1 :]])), children)


def _division(branch: Branch) -> list[Branch]:
    """The limbs at the first division, from this branch on, that has two of lobar size."""
    while True:
        limbs = [c for c in branch.children if sum(each.length_mm for each in c.subtree()) >= LOBAR_TREE_MM]
        if len(limbs) != 1:
            return limbs
        branch = limbs[0]


def _forward_and_up(branch: Branch) -> float:
    return float(branch.reach_mm @ (0.6, -0.8, 0))


def _name_left(main: Branch) -> None:
    """The upper lobe's bronchus and its lingula lie in front of, and above, all that belongs to the lower lobe."""
    if limbs := sorted(_division(main), key=_forward_and_up):
        limbs[-1].name, limbs[0].name = "left_upper_lobe", "left_lower_lobe"


def _name_right(main: Branch) -> None:
    if not (limbs := sorted(_division(main), key=lambda limb: limb.reach_mm[0])):
        return
    # Where the upper lobe has been removed, the first division is that of the middle and the lower lobe.
    if np.linalg.norm(limbs[0].points_mm[0] - main.points_mm[0]) > LONGEST_RIGHT_MAIN_MM:
        return
    limbs[-1].name, trunk = "right_upper_lobe", limbs[0]
    trunk.name = "intermediate"
    # The lower lobe's superior segment may leave before the middle lobe does.
    for _ in range(2):
        if not (limbs := sorted(_division(trunk), key=lambda limb: limb.reach_mm[1])):
            return
        if limbs[0].reach_mm[1] < limbs[0].points_mm[0, 1] - 8:
            limbs[0].name, trunk = "right_middle_lobe", min(limbs[1:], key=lambda limb: limb.reach_mm[0])
            trunk.name = "right_lower_lobe"
            return
        trunk = min(limbs, key=lambda limb: limb.reach_mm[0])
