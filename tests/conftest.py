from placer.garbage import collect_seldom

collect_seldom()
