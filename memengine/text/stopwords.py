"""English words that carry grammar rather than content."""

STOP_WORDS = frozenset(
    """
    a an the this that these those such some any each every all both either neither no other another
    i me my mine myself we us our ours ourselves you your yours yourself yourselves
    he him his himself she her hers herself it its itself they them their theirs themselves
    what which who whom whose when where why how
    am is are was were be been being have has had having do does did doing
    will would shall should can cannot could might must
    and but or nor so if then than because as while although though whether until
    of at by for with about into onto through during before after to from in on off out up down over under
    again once here there now not only own same too very just also more most much many
    """.split()
)
