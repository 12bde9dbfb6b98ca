"""The programs that ActiveLoc is timed against."""

import numpy as np

from activeloc.audio.config import EchoConfig
from activeloc.audio.soundspaces import SoundSpacesEchoes
from activeloc.geometry.poses import GL_FROM_CV
from activeloc.render.pyrender_backend import import_pyrender, pyrender_scene
from benchmarks.common import milliseconds

SOUNDSPACES_QUICK = {
    "indirect_ray_count": 500,
    "indirect_ray_depth": 20,
    "source_ray_count": 20,
    "diffraction": 0,
    "transmission": 0,
}


class StockPyrender:
    """pyrender as its users call it: textured and unlit, with its default multisampling."""

    def __init__(self, scene, camera):
        self.pyrender = import_pyrender()
        self.stage, self.eye = pyrender_scene(scene, camera)
        self.context = self.pyrender.OffscreenRenderer(camera.width, camera.height)

    def render(self, pose):
        self.stage.set_pose(self.eye, pose @ GL_FROM_CV)
        return self.context.render(self.stage, self.pyrender.RenderFlags.FLAT)


def cloud_of(rgb, depth, camera):
    import open3d

    geometry = open3d.geometry
    images = (geometry.Image(np.array(each, order="C")) for each in (rgb, depth))
    image = geometry.RGBDImage.create_from_color_and_depth(*images, 1.0, 5.0, False)
    lens = open3d.camera.PinholeCameraIntrinsic(camera.width, camera.height, *camera.intrinsics)
    return geometry.PointCloud.create_from_rgbd_image(image, lens)


def colored_icp(observed, rendered):
    """Open3D's correction, as the paper finds it. None without correspondences."""
    import open3d

    open3d.utility.set_verbosity_level(open3d.utility.VerbosityLevel.Error)
    registration, correction = open3d.pipelines.registration, np.eye(4)
    for voxel, iterations in ((0.16, 30), (0.08, 20), (0.04, 10)):
        source, target = observed.voxel_down_sample(voxel), rendered.voxel_down_sample(voxel)
        target.estimate_normals(open3d.geometry.KDTreeSearchParamHybrid(2 * voxel, 30))
        criteria = registration.ICPConvergenceCriteria(1e-6, 1e-6, iterations)
        try:
            correction = registration.registration_colored_icp(
                source, target, voxel, correction, criteria=criteria
            ).transformation
        except RuntimeError:
            return None
    return correction


class ReferenceStep:
    """The paper's step without its localizer: two frames, coloured ICP, and a KD-tree query."""

    def __init__(self, scene, camera):
        self.camera, self.renderer = camera, StockPyrender(scene, camera)
        self.rng = np.random.default_rng(0)
        self.map_points = self.rng.choice(scene.vertices, 16384)

    def __call__(self, pose):
        from sklearn.neighbors import KDTree

        estimate = pose.copy()
        estimate[:3, 3] += self.rng.normal(0, 0.03, 3)
        observed, rendered = (
            cloud_of(*self.renderer.render(each), self.camera) for each in (pose, estimate)
        )
        colored_icp(observed, rendered)
        points = np.asarray(observed.points) @ estimate[:3, :3].T + estimate[:3, 3]
        if len(points):
            KDTree(self.map_points).query(self.rng.choice(points, 4096))


class GlobalRegistration:
    """Open3D's FPFH, RANSAC and point-to-plane ICP against a map, as its tutorial sets them."""

    VOXEL_M, FINE_M = 0.05, 0.02

    def __init__(self, frames, poses):
        import open3d

        self.o3d, self.tools = open3d, open3d.pipelines.registration
        open3d.utility.random.seed(0)
        whole = open3d.geometry.PointCloud()
        for frame, pose in zip(frames, poses, strict=True):
            whole += self.cloud(frame).transform(pose)
        self.fine = whole.voxel_down_sample(self.FINE_M)
        self.fine.estimate_normals(self.near(2, 30))
        self.coarse = self.described(self.fine, np.mean(poses, axis=0)[:3, 3])

    def near(self, voxels, most):
        return self.o3d.geometry.KDTreeSearchParamHybrid(voxels * self.VOXEL_M, most)

    def cloud(self, frame):
        points = frame.camera.unproject(frame.depth)[frame.depth > 0].astype(float)
        cloud = self.o3d.geometry.PointCloud(self.o3d.utility.Vector3dVector(points))
        return cloud.voxel_down_sample(self.FINE_M)

    def described(self, cloud, eye):
        coarse = cloud.voxel_down_sample(self.VOXEL_M)
        coarse.estimate_normals(self.near(2, 30))
        coarse.orient_normals_towards_camera_location(eye)
        return coarse, self.tools.compute_fpfh_feature(coarse, self.near(5, 100))

    def __call__(self, frame):
        tools, reach_m, fine = self.tools, 1.5 * self.VOXEL_M, self.cloud(frame)
        (source, ours), (target, theirs) = self.described(fine, np.zeros(3)), self.coarse
        checks = [
            tools.CorrespondenceCheckerBasedOnEdgeLength(0.9),
            tools.CorrespondenceCheckerBasedOnDistance(reach_m),
        ]
        rough = tools.registration_ransac_based_on_feature_matching(
            source, target, ours, theirs, True, reach_m, checkers=checks
        )
        to_plane = tools.TransformationEstimationPointToPlane()
        found = tools.registration_icp(fine, self.fine, self.FINE_M, rough.transformation, to_plane)
        return found.transformation


def embree_depth(scene, camera):
    """Depth alone, from Embree through Open3D."""
    import open3d

    caster = open3d.t.geometry.RaycastingScene(nthreads=1)
    caster.add_triangles(
        open3d.core.Tensor(scene.vertices.copy()), open3d.core.Tensor(scene.faces.astype(np.uint32))
    )
    fx, fy, cx, cy = camera.intrinsics
    matrix = np.array([[fx, 0, cx + 0.5], [0, fy, cy + 0.5], [0, 0, 1]])

    def render(pose):
        rays = caster.create_rays_pinhole(matrix, np.linalg.inv(pose), camera.width, camera.height)
        return caster.cast_rays(rays, nthreads=1)["t_hit"].numpy()

    return render


def soundspaces_milliseconds(scene, poses):
    """The engine's own time at its quick setting, without fetching or convolving the response."""
    sensor = SoundSpacesEchoes(scene, EchoConfig(), **SOUNDSPACES_QUICK)
    return milliseconds(lambda pose: sensor.simulate(pose, pose[:3, 3] + 0.1 * pose[:3, 2]), poses)
