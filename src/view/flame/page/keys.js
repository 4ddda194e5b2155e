// The keys that work anywhere in the page. Lists and the timeline take their own first.

function handleKeys(page, event) {
	const { graph } = page;
	const { target, shiftKey } = event;
	if (byId("help").open) return;
	const leave = () => {
		page.stepBack();
		graph.scroller.focus();
	};
	if (target.matches("select")) return handleKey(event, { Escape: leave });
	if (target.matches("input"))
		return handleKey(event, {
			Escape: leave,
			Enter: () => page.stepMatch(shiftKey ? -1 : 1),
			ArrowDown: () => graph.move(0, 0),
		});

	const click = (id) => () => byId(id).hidden || byId(id).click();
	const onSubject = (action) => () => {
		const id = page.status.subject?.id ?? page.scene.state.picked;
		if (id !== NO_FUNCTION) action.call(page, id);
	};
	const openTab = (tab) =>
		onSubject((id) => page.set({ ...picking(id), tab, hidesPanel: false }));
	const isInPanel = byId("panel").contains(target);
	handleKey(event, {
		ArrowLeft: !isInPanel && (() => graph.move(-1, 0)),
		ArrowRight: !isInPanel && (() => graph.move(1, 0)),
		ArrowUp: !isInPanel && (() => graph.move(0, -1)),
		ArrowDown: !isInPanel && (() => graph.move(0, 1)),
		Enter: !target.matches("button") && (() => graph.zoomIn()),
		Backspace: () => graph.zoomOut(),
		Escape: () => page.stepBack(),
		"/": () => {
			byId("search").focus();
			byId("search").select();
		},
		n: () => page.stepMatch(1),
		N: () => page.stepMatch(-1),
		p: openTab("calls"),
		s: openTab("source"),
		a: openTab("instructions"),
		f: onSubject(page.join),
		x: onSubject(page.hide),
		b: onSubject(page.hideBinary),
		c: onSubject(page.copyName),
		i: click("inverted"),
		w: click("time-order"),
		h: click("by-weight"),
		r: click("fold"),
		o: click("by-old"),
		m: click("heat"),
		t: click("show-table"),
		d: click("theme"),
		0: click("reset"),
		"?": click("show-help"),
	});
}
