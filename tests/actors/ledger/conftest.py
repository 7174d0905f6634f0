from tests.rig.stage import stage

__all__ = ["stage"]
