from nativeml.isotonic._sample import Sample

class KeyMap:
    def __init__(self, sample: Sample) -> None: ...
