// Draws a scene from page.py in parallel projection: drag to turn, scroll to zoom, click the legend to hide.
function mountScene(parent, onToggle) {
  const make = (within, tag, text = "", className = "") =>
    within.appendChild(Object.assign(document.createElement(tag), { textContent: text, className }));
  const root = make(parent, "div", "", "tissue-scene");
  const canvas = make(root, "canvas"), aside = make(root, "aside");
  const gl = canvas.getContext("webgl2", { preserveDrawingBuffer: true });
  if (!gl) {
    root.textContent = "This scene needs WebGL 2. Switch it on in the browser's settings, or save a .png instead.";
    return { show() {} };
  }

  const VERTEX = `#version 300 es
    layout(location = 0) in vec3 point; layout(location = 1) in vec3 color; layout(location = 2) in vec3 normal;
    uniform mat3 turn; uniform vec3 middle, scale; uniform float radius;
    out vec3 tint, facing; out vec2 corner;
    void main() {
      corner = radius > 0. ? vec2(gl_VertexID & 1, gl_VertexID >> 1) * 2. - 1. : vec2(0);
      tint = color; facing = turn * normal;
      gl_Position = vec4((turn * (point - middle) + vec3(corner * radius, 0)) * scale, 1);
    }`;
  const FRAGMENT = `#version 300 es
    precision highp float;
    uniform vec3 scale; uniform float radius;
    in vec3 tint, facing; in vec2 corner; out vec4 pixel;
    const vec3 light = vec3(-.33, .47, .82);
    void main() {
      float reach = dot(corner, corner), bulge = sqrt(max(0., 1. - reach));
      if (reach > 1.) discard;
      gl_FragDepth = gl_FragCoord.z + .5 * bulge * radius * scale.z;
      vec3 shade = tint;
      if (radius > 0.) shade *= .6 + .44 * max(0., dot(vec3(corner, bulge), light));
      else if (length(facing) > .1) {
        float lit = abs(dot(normalize(facing), light));
        shade = tint * (.4 + .65 * lit) + .25 * pow(lit, 40.);
      }
      pixel = vec4(shade, 1);
    }`;
  const program = gl.createProgram();
  for (const [kind, source] of [[gl.VERTEX_SHADER, VERTEX], [gl.FRAGMENT_SHADER, FRAGMENT]]) {
    const shader = gl.createShader(kind);
    gl.shaderSource(shader, source);
    gl.compileShader(shader);
    gl.attachShader(program, shader);
  }
  gl.linkProgram(program);
  gl.useProgram(program);
  gl.enable(gl.DEPTH_TEST);
  const uniform = (name) => gl.getUniformLocation(program, name);

  let scene, hidden, ruler, azimuth, elevation, zoom, waiting = false, parts = [], buffers = [];

  function upload(target, data) {
    const bytes = typeof data === "string" ? Uint8Array.from(atob(data), (it) => it.charCodeAt(0)) : data;
    buffers.push(gl.createBuffer());
    gl.bindBuffer(target, buffers.at(-1));
    gl.bufferData(target, bytes, gl.STATIC_DRAW);
    return bytes.byteLength;
  }

  function load(part, mode) {
    const array = gl.createVertexArray();
    gl.bindVertexArray(array);
    const sizes = [part.points, part.colors, part.normals].map((data, slot) => {
      if (!data) return 0;
      const size = upload(gl.ARRAY_BUFFER, data);
      gl.enableVertexAttribArray(slot);
      gl.vertexAttribPointer(slot, 3, slot === 1 ? gl.UNSIGNED_BYTE : gl.FLOAT, slot === 1, 0, 0);
      gl.vertexAttribDivisor(slot, mode === gl.TRIANGLE_STRIP ? 1 : 0);
      return size;
    });
    const count = part.triangles ? upload(gl.ELEMENT_ARRAY_BUFFER, part.triangles) / 4 : sizes[0] / 12;
    return { names: part.names, array, mode, count };
  }

  function outline([normal, corners]) {
    const part = { names: [], points: new Float32Array(corners.flat()), colors: new Uint8Array(12).fill(200) };
    return { ...load(part, gl.LINE_LOOP), normal };
  }

  function axes() {
    const [ca, sa, ce, se] = [Math.cos(azimuth), Math.sin(azimuth), Math.cos(elevation), Math.sin(elevation)];
    return [[-sa, ca, 0], [-se * ca, -se * sa, ce], [ce * ca, ce * sa, se]];
  }

  let extent;
  function reset() {
    const [x, y, z] = scene.toward;
    [azimuth, elevation, zoom] = [z === 1 ? -Math.PI / 2 : Math.atan2(y, x), Math.asin(z), 1];
    extent = axes().map((axis) => 0.54 * axis.reduce((sum, it, n) => sum + Math.abs(it) * (scene.shape[n] + 1), 0));
  }

  function draw() {
    waiting = false;
    const { clientWidth: width, clientHeight: height } = canvas;
    if (!scene || !width || !height) return;
    const fineness = Math.max(devicePixelRatio, 1.5);  // a ball's edge is not smoothed otherwise
    const size = [Math.round(width * fineness), Math.round(height * fineness)];
    if (canvas.width !== size[0] || canvas.height !== size[1]) [canvas.width, canvas.height] = size;
    const half = Math.max(extent[1], extent[0] * height / width) / zoom;
    gl.viewport(0, 0, ...size);
    gl.clearColor(1, 1, 1, 1);
    gl.clear(gl.COLOR_BUFFER_BIT | gl.DEPTH_BUFFER_BIT);
    gl.uniformMatrix3fv(uniform("turn"), true, axes().flat());
    gl.uniform3fv(uniform("middle"), scene.shape.map((side) => (side - 1) / 2));
    gl.uniform3f(uniform("scale"), height / width / half, 1 / half, -1 / (Math.hypot(...scene.shape) + 4));
    for (const { names, array, mode, count, normal } of parts) {
      if (normal?.some((it, axis) => it * axes()[2][axis] > 0)) continue;  // it would cross the tissue
      if (names.some((name) => hidden.has(name))) continue;
      gl.bindVertexArray(array);
      gl.uniform1f(uniform("radius"), mode === gl.TRIANGLE_STRIP ? scene.radius : 0);
      if (mode === gl.TRIANGLE_STRIP) gl.drawArraysInstanced(mode, 0, 4, count);
      else if (mode === gl.LINE_LOOP) gl.drawArrays(mode, 0, count);
      else gl.drawElements(mode, count, gl.UNSIGNED_INT, 0);
    }
    const perPixel = 2 * half * scene.spacing / height, longest = 220 * perPixel;
    const length = [5, 2, 1].map((it) => it * 10 ** Math.floor(Math.log10(longest))).find((it) => it <= longest);
    ruler.style.width = `${length / perPixel}px`;
    ruler.textContent = `${Number(length.toPrecision(2))} µm`;
  }

  function redraw() {
    if (!waiting) requestAnimationFrame(draw);
    waiting = true;
  }

  function legend() {
    aside.replaceChildren();
    make(aside, "h1", scene.title);
    for (const line of scene.caption) make(aside, "p", line);
    for (const [title, entries] of Object.entries(scene.groups)) {
      if (entries.length) make(aside, "h2", title);
      for (const entry of entries) {
        const button = make(aside, "button");
        make(button, "i", entry.color ? "" : "✓", entry.tube ? "tube" : "").style.background = entry.color;
        make(button, "span", entry.label);
        make(button, "small", entry.count_text);
        button.setAttribute("aria-pressed", !hidden.has(entry.name));
        button.onclick = () => {
          if (!hidden.delete(entry.name)) hidden.add(entry.name);
          legend();
          onToggle?.([...hidden]);
        };
      }
    }
    for (const scale of scene.scales) {
      const box = make(aside, "div", scale.title, "scale");
      make(box, "div", "", "ramp").style.background = `linear-gradient(90deg, ${scale.colors})`;
      const ticks = make(box, "p", "", "ticks");
      for (const tick of scale.ticks) make(ticks, "span", tick);
    }
    ruler = make(aside, "div", "", "ruler");
    make(aside, "p", "Drag to turn, scroll to zoom, double-click to reset. Click a layer to hide it.");
    redraw();
  }

  canvas.onpointerdown = (event) => canvas.setPointerCapture(event.pointerId);
  canvas.onpointermove = (event) => {
    if (!canvas.hasPointerCapture(event.pointerId)) return;
    azimuth -= event.movementX / 150;
    elevation = Math.min(Math.max(elevation + event.movementY / 150, -Math.PI / 2), Math.PI / 2);
    redraw();
  };
  canvas.onwheel = (event) => {
    event.preventDefault();
    zoom = Math.min(Math.max(zoom * 1.12 ** -Math.sign(event.deltaY), 0.2), 100);
    redraw();
  };
  canvas.ondblclick = () => { reset(); redraw(); };
  new ResizeObserver(redraw).observe(canvas);

  return {
    show(next) {
      const turned = String(next.toward) !== String(scene?.toward);
      [scene, hidden] = [next, new Set(next.hidden)];
      if (turned) reset();
      for (const buffer of buffers.splice(0)) gl.deleteBuffer(buffer);
      for (const part of parts) gl.deleteVertexArray(part.array);
      parts = [
        ...scene.balls.map((part) => load(part, gl.TRIANGLE_STRIP)),
        ...scene.surfaces.map((part) => load(part, gl.TRIANGLES)),
        ...scene.faces.map(outline),
      ];
      legend();
    },
  };
}
