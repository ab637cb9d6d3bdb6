"""Log templates: messages are masked, the masked forms are counted, and their variable words are learnt."""
