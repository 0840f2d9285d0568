from nativeml.isotonic._column import Column
from nativeml.isotonic._map import KeyMap
from nativeml.isotonic._rows import Doubles

def sort_in_cache(
    x: Column, y: Column, weights: Column, map: KeyMap
) -> Doubles | None: ...
